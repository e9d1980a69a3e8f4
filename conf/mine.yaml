defaults:
  - train
  - _self_

mining:
  _target_: nodescout.training.mining.Mining
  min_probability: 0.5
  per_slide: 200
  margin_um: 50

hydra:
  help:
    header: |
      Add a model's worst false alarms on its training slides to the shards. It takes the options of train.

        nodescout mine weights=runs/RUN data=camelyon17 data.root=DIR
