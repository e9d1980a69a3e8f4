_target_: nodescout.slides.user_tissue.MaskTissue
path: ???  # a PNG or TIFF over the whole frame, or a folder of <slide>_tissue.png or <slide>.png
