_target_: nodescout.data.sources.slide_list.SlideList
path: ???
mpp: null
valid_share: 0.2
