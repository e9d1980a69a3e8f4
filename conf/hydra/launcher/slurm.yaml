# One GPU for each job. Needs the `slurm` extra, and a shared file system with working locks. Change these as
# hydra.launcher.gpus_per_node=0, and add hydra.launcher.partition=NAME. Logs are in out/.submitit/.
# hydra/launcher=submitit_local runs the jobs on this machine. This has run on one SLURM node, with no GPU.
# Without accounting, submitit warns that `sacct` failed, and goes on.
defaults:
  - submitit_slurm

gpus_per_node: 1
cpus_per_task: 8
mem_gb: 32
timeout_min: 720
