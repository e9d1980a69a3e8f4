# @package _global_
wandb:
  _target_: nodescout.training.tracking.Tracking
  mode: auto  # auto is online only if you are logged in; or online, offline, disabled
  project: nodescout
  entity: null  # your team
  group: null  # null is one for each sweep
