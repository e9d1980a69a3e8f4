# Single-view DenseNet-40 at 40x.
defaults:
  - dmc
  - _self_

mpps: [0.243]
