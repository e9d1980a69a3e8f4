_target_: nodescout.sampling.grid.GridSampler
stride_um: null  # null is the side of the model's widest view
