# @package _global_
# A short schedule, to try your data before you train in earnest.
loader:
  epoch_size: 2000
  valid_size: 1000

trainer:
  max_epochs: 2
