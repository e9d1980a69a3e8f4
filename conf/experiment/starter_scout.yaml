# @package _global_
# The scout that ships with the package. recipes/starter.py runs this on PatchCamelyon.
defaults:
  - override /data: folder
  - override /model: scout

data:
  mpp: 0.972
loader:
  batch_size: 64
trainer:
  max_epochs: 70
  check_val_every_n_epoch: 5
