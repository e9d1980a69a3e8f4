_target_: nodescout.slides.tissue.StainedTissue
min_stain: 12  # lower keeps paler tissue
