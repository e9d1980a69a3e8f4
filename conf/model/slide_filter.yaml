# @package _global_
model:
  _target_: nodescout.training.filter_run.SlideFilterModel
  valid_share: 0.2
  flips_and_turns: true

loader:
  batch_size: 200
  epoch_size: null
  valid_size: 2000

trainer:
  max_epochs: 10
