# The adaptive sampler, started from points that put all tissue inside some view.
defaults:
  - adaptive
  - _self_

cover_tissue: true
