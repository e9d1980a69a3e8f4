# Tiles in normal/ and tumor/, with or without train/, valid/ and test/ above them.
_target_: nodescout.data.sources.tile_folder.TileFolder
root: ???
mpp: ???  # the tiles must be no smaller than the model's views
valid_share: 0.2  # with no valid/; tiles of one slide then fall on both sides, and flatter the figures
