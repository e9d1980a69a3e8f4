defaults:
  - train
  - _self_

hydra:
  help:
    header: |
      Cut the training shards, without training. It takes the options of train.

        nodescout prepare data=camelyon16 data.root=DIR
