defaults:
  - shared/command
  - shared/detection
  - shared/parts
  - _self_
  - tissue: default
  - sampler: auto
  - points: plain
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

slide: null  # a file, a folder, a glob or a CSV
weights: null  # a saved model, a checkpoint, or a run's folder; null is the starter scout
out: results  # a rerun skips the slides that are finished here
mpp: null  # microns per pixel; for several slides, only of those that record none

hydra:
  help:
    header: |
      Find metastases on a slide or a cohort.

        nodescout detect slide=node.svs                            # with the starter weights
        nodescout detect slide=slides/ weights=runs/RUN out=results
        nodescout detect slide=region.png mpp=0.25
        nodescout detect slide=node.svs weights=runs/DMC scout=runs/SCOUT
        nodescout detect slide=node.svs weights=runs/RUN sampler=grid sampler.stride_um=62
        nodescout detect -m slide=list.csv parts=8 'part=range(8)' hydra/launcher=slurm
        nodescout detect slide=list.csv parts=8 part=merge
