# @package _global_
# The DMC paper's Table 3, row "Our method".
defaults:
  - override /tissue: paper
  - override /sampler: adaptive
  - override /points: forest

slide_filter: false
