# @package _global_
# Synthetic slides, with a schedule that two cores finish in a few minutes.
data:
  _target_: nodescout.data.sources.demo.Demo
  root: demo/slides
  train: 12
  valid: 8
  test: 4
  patients: false
  look_alikes: 0
  length_mm: null

patches:
  max_per_kind: 40

loader:
  batch_size: 8
  epoch_size: 320
  valid_size: 160

trainer:
  max_epochs: 4
