_target_: nodescout.data.sources.tile_folder.TileFolder
root: ???
mpp: ???
valid_share: 0.2
