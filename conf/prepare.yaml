defaults:
  - train
  - shared/parts
  - _self_

hydra:
  help:
    header: |
      Cut the training shards, without training. It takes the options of train.

        nodescout prepare data=camelyon16 data.root=DIR
        nodescout prepare -m data=camelyon16 data.root=DIR parts=8 'part=range(8)' hydra/launcher=slurm
