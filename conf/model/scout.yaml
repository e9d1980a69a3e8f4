# @package _global_
# A fully convolutional network that reads all the tissue at 10x.
defaults:
  - override /optimizer: muon
  - override /loss: ce
  - override /augment: strong

model:
  _target_: nodescout.training.model_configs.ScoutModel
  widths: null  # of its 7 layers; null is those of weights=, or else the starter's
  orientations: 4  # of each filter: 4 turns, 8 with mirror images, or 1
  min_tumor_share: 0  # of the central 32 px: any tumour there, as in PatchCamelyon
  score_offset: 0
  false_alarm_rate: 0.02  # sets the threshold on patches, with under 10 mm2 of benign validation slides
  threshold: 0.5
