# @package _global_
# A second opinion that PatchCamelyon can train: the whole tile, and its central half enlarged.
defaults:
  - override /optimizer: muon
  - override /augment: strong
  - override /data: folder

data:
  mpp: 0.972
model:
  mpps: [0.972, 0.486]
  size_px: 96
  false_alarm_rate: 0.02
optimizer:
  learning_rate: 0.01
loader:
  batch_size: 32
trainer:
  max_epochs: 2
