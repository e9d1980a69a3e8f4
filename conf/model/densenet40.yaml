# Single-view DenseNet-40 at 20x.
defaults:
  - dmc
  - _self_

mpps: [0.486]
