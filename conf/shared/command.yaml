# @package _global_
# Commands choose their own output folders, so a mistyped one leaves nothing behind.
seed: 0  # the same seed repeats a run exactly, on one machine

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
