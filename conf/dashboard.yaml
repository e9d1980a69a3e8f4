defaults:
  - shared/command
  - shared/wandb
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

hydra:
  help:
    header: |
      Build the ablation dashboard in Weights & Biases. It needs `wandb login`.

        nodescout dashboard wandb.entity=TEAM wandb.project=nodescout
