# What is stained. A cell's stain is how far its green lies below the mean of its red and blue.
_target_: nodescout.slides.tissue.finders.StainedTissue
min_stain: 12  # lower keeps paler specks and strands
faint_stain: 4  # for wide sheets of fat or faded tissue; 12 leaves out thin-walled fat, and faded tumour too
