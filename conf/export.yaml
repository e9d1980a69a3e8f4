defaults:
  - train
  - _self_

hydra:
  help:
    header: |
      Turn a checkpoint into a saved model. Give it the data options that it was trained with.

        nodescout export weights=runs/RUN/last.ckpt data=camelyon16 data.root=DIR out=runs/RUN
