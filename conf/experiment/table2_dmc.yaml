# @package _global_
# The DMC paper's Table 2, row "DMC".
defaults:
  - override /model: dmc
  - override /loss: ce
  - override /augment: none
  - override /tissue: paper
  - override /sampler: adaptive
  - override /points: forest

loader:
  mined_share: 0
