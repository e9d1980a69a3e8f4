_target_: nodescout.slides.tissue.PaperTissue
