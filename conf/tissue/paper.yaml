# The DMC paper's S > 0.1 and 0.2 < V < 0.8. It drops pale tumour, and takes no notice of ink.
_target_: nodescout.slides.tissue.finders.PaperTissue
