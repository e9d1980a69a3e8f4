# Your own mask: all that is not black or transparent is examined.
_target_: nodescout.annotations.user_tissue.MaskTissue
path: ???  # a PNG or TIFF over the whole frame, or a folder of <slide>_tissue.png or <slide>.png
