# @package _global_
# Corrects each point's score by its neighbours' scores.
model:
  _target_: nodescout.training.filter_run.SlideFilterModel
  network: neighbours
  tumor_per_slide: 100  # windows at most, so that one large tumour does not outweigh all the small ones
  normal_per_slide: 500
  valid_share: 0.33  # of the patients, to check whether it helps
  flips_and_turns: false  # this network is the same in every direction

loader:
  batch_size: 40
  epoch_size: 2000
  valid_size: 1000

trainer:
  max_epochs: 4
