# @package _global_
# The DMC paper's Table 3, row "HASHI T = 30".
defaults:
  - override /tissue: paper
  - override /sampler: hashi
  - override /points: forest

slide_filter: false
sampler:
  rounds: 30
