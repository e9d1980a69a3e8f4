# The DMC paper's: cross-entropy, and the large-margin Gaussian mixture loss.
defaults:
  - ce
  - _self_

lgm_weight: 0.001
margin: 1
centre_learning_rate: 0.1
