# @package _global_
# The DMC paper's Table 2, row "DMC+L-GM".
defaults:
  - override /model: dmc
  - override /loss: lgm
  - override /augment: none
  - override /tissue: paper
  - override /sampler: adaptive
  - override /points: forest

loader:
  mined_share: 0
