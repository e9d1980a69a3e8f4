# All the tissue, in regular steps.
_target_: nodescout.sampling.grid.GridSampler
stride_um: null  # null is the side of the model's widest view
