_target_: nodescout.data.sources.camelyon.Camelyon16
root: ???
cache: ${cache}
valid_share: 0.2
errata: true
