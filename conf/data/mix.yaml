# A table with a line for each source. `data` is folder, csv, shards, camelyon16, camelyon17 or reviews.
# `path` is from the table's folder. Each class is drawn from the sources that have it, in proportion to
# `share`. `mpp` is for tiles, and for slides that record none.
_target_: nodescout.data.sources.mixture.Mixture
path: ???
cache: ${cache}
valid_share: 0.2  # within each source that has no splits
