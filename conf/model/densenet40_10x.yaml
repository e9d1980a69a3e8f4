# Single-view DenseNet-40 at 10x.
defaults:
  - dmc
  - _self_

mpps: [0.972]
