# @package _global_
# The CAMELYON17 paper's dense heatmap: patches side by side, each one cell.
defaults:
  - override /sampler: grid

heatmap: patches
