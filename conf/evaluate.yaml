defaults:
  - shared/command
  - shared/patches
  - shared/engine
  - shared/wandb
  - _self_
  - data: demo
  - tissue: default
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

task: null  # slides, camelyon16, camelyon17, patches, figures or compare
out: evaluation  # an earlier evaluation here is replaced

predictions: null  # detection's out=, or a folder of another tool's <slide>.csv with probability,x,y
annotations: null  # camelyon16, figures: a folder of outlines or masks
reference: null  # a table of labels or stages; without it, camelyon16 takes a slide with no outlines for normal
sensitivity: null  # slides: find the threshold that reaches this, such as 0.95
subset: null  # camelyon16: only the slides whose name starts with this
errata: true  # camelyon16: apply that data set's corrections, by slide name
froc_mode: nodescout  # camelyon16: or as the organisers compute it, script_2016 or script_later
mpp: 0.243  # camelyon16: of another tool's plain CSV predictions

weights: null  # patches
split: null  # patches: train, valid or test; null is test, if there is one
runs: null  # compare: a folder of runs and evaluations

hydra:
  help:
    header: |
      Score results or a model against the truth.

        nodescout evaluate task=slides predictions=results reference=labels.csv sensitivity=0.95
        nodescout evaluate task=camelyon16 predictions=results annotations=DIR reference=CSV
        nodescout evaluate task=camelyon17 predictions=results/submission.csv reference=stages.csv
        nodescout evaluate task=patches data=folder data.root=DIR data.mpp=0.972 weights=runs/RUN
        nodescout evaluate task=figures predictions=results annotations=DIR
        nodescout evaluate task=compare runs=runs/SWEEP
