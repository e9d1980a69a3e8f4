defaults:
  - shared/command
  - shared/patches
  - shared/detection
  - shared/wandb
  - _self_
  - optimizer: dmc
  - loss: lgm
  - augment: default
  - data: demo
  - model: dmc
  - tissue: default
  - sampler: auto
  - points: plain
  - schedule: null
  - callbacks: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

out: runs/${now:%Y-%m-%d_%H-%M-%S}  # a folder that holds a run is never overwritten
resume: null  # a run's folder or checkpoint, to go on with its own settings
weights: null  # a model to start from, or to fit a later stage to
export: auto  # true or false; auto exports, except in a sweep over a frozen backbone's heads
test: false  # afterwards, score the patches of the test split
int8: true  # try the int8 form at export, and keep it if its validation AUC is within 0.003
false_lesions_per_100mm2: 1  # sets a scout's threshold, on the benign validation slides

include_seen: false  # fit later stages also on slides that the patch model trained on

finetune:  # when a patch model starts from weights=
  _target_: nodescout.training.fine_tuning.FineTuningSettings
  freeze: true  # a scout trains only its last layers, and rehearses what it knew
  rate_factor: 0.15  # on optimizer.learning_rate, for a frozen scout
  rehearsal_weight: 0.4  # lower learns more, and forgets more
  max_auc_loss: 0.003  # an epoch that loses more, on the new data or the known, is not exported

loader:
  _target_: nodescout.data.datamodule.Loader
  batch_size: 32  # on each device
  epoch_size: null  # samples, half of them tumour; null is twice the rarer class
  valid_size: null  # null is all
  mined_share: 0.25  # of the normal samples, where there are mined ones
  grafted_share: 0  # samples whose middle is set into a normal one, to teach small lesions
  spliced_share: 0  # samples that take two corners from another, to teach tears and seams
  workers: null  # null is none on a CPU, and the free cores with a GPU

trainer:  # Lightning's; add others with +trainer.NAME=
  accelerator: auto
  devices: 1  # on each node; more than one means DDP, and loader.batch_size is for each
  num_nodes: 1
  precision: auto  # auto is bf16 where the hardware has it
  max_epochs: 80  # each optimizer= of ours brings its own
  accumulate_grad_batches: null
  gradient_clip_val: null  # acts on the sum of the DMC's two stages

hydra:
  callbacks:
    count_jobs:
      _target_: nodescout.cli.sweeps.CountJobs
    compare_jobs:
      _target_: nodescout.cli.sweeps.CompareJobs
  help:
    header: |
      Train a patch model, or fit a later stage to one.

        nodescout train model=dmc loss=lgm                   # on synthetic demo slides
        nodescout train data=camelyon16 data.root=DIR
        nodescout train data=csv data.path=slides.csv
        nodescout train model=timm model.backbone=hf:facebook/dinov2-small model.frozen=true
        nodescout train -m model=dmc,densenet40 loss=ce,lgm  # a sweep
        nodescout train model=scout weights=starter data=reviews data.results=DIR
        nodescout train -m seed=0,1,2 data=csv data.path=slides.csv data.folds=5 'data.fold=range(5)'
        nodescout train resume=runs/RUN                      # go on, with its own settings
        nodescout train model=slide_filter weights=runs/RUN
        nodescout train model=second_opinion weights=runs/RUN scout=starter
