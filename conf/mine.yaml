defaults:
  - train
  - _self_

gate: false  # it is the scout that must learn from its mistakes
checker: false

mining:
  _target_: nodescout.training.mining.Mining
  min_probability: null  # of a false alarm; null is 0.5, or 0 for a scout
  per_slide: 200  # false alarms, at most
  margin_um: 50  # kept clear around any outline
  tumor_per_slide: 80  # proposed on each positive slide that has no outlines

hydra:
  help:
    header: |
      Add a model's worst false alarms on its training slides to the shards, and propose outlines on
      positive slides that have none. It takes the options of train.

        nodescout mine weights=runs/RUN data=camelyon17 data.root=DIR
        nodescout mine weights=starter data=csv data.path=benign.csv
