# Scout-guided if a scout goes with the weights. Otherwise adaptive, from points that cover all the tissue.
defaults:
  - adaptive
  - _self_

_target_: nodescout.sampling.scout.AutoSampler
cover_tissue: true
budget: 2500  # second opinions on a slide, with a scout
