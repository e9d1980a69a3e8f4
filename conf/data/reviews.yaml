# @package _global_
# What was confirmed, rejected, drawn and signed off in `nodescout review`.
data:
  _target_: nodescout.data.sources.reviews.Reviews
  results: ???  # detection's out
  slides: null  # where to look for slides that have moved
  valid_share: 0.2  # of the patients, from five on; 0 teaches them all

loader:
  epoch_size: 1280  # raise it for more than a few slides

trainer:
  max_epochs: 6
