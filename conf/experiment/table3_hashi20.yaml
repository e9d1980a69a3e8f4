# @package _global_
# The DMC paper's Table 3, row "HASHI T = 20".
defaults:
  - override /tissue: paper
  - override /sampler: hashi
  - override /points: forest

slide_filter: false
sampler:
  rounds: 20
