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
out: results
mpp: null  # microns per pixel, in place of what the file records

hydra:
  help:
    header: |
      Find metastases on a slide or a cohort.

        python detect.py slide=node.svs                            # with the starter weights
        python detect.py slide=slides/ weights=runs/RUN out=results
        python detect.py slide=region.png mpp=0.25
        python detect.py slide=node.svs weights=runs/DMC scout=runs/SCOUT
        python detect.py slide=node.svs weights=runs/RUN sampler=grid sampler.stride_um=62
        python detect.py -m slide=list.csv parts=8 'part=range(8)' hydra/launcher=slurm
        python detect.py slide=list.csv parts=8 part=merge
