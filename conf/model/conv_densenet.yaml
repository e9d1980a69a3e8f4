# @package _global_
# The CAMELYON17 paper's four-block DenseNet. The paper gives neither depth nor magnification,
# and names no special loss and no augmentation.
defaults:
  - override /optimizer: camelyon17
  - override /loss: ce
  - override /augment: none

model:
  _target_: nodescout.training.model_configs.ConvDenseNetModel
  blocks: [2, 4, 8, 6]  # layers in each
  growth: 16
  mpps: [0.486]
  size_px: 304
  min_tumor_share: 0.5
  score_offset: 0
  false_alarm_rate: null
  threshold: 0.5
