# @package _global_
# Commands choose their own output folders, so a mistyped one leaves nothing behind.
seed: 0

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
  help:
    template: |
      ${hydra.help.header}
      Options, with their defaults. Set any as key=value; docs/configuration.md explains them.

      $CONFIG
