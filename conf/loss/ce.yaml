# Cross-entropy.
_target_: nodescout.training.modules.Loss
lgm_weight: 0  # of the large-margin Gaussian mixture loss
literal: false  # true walks the trunk backward once for each stage: the same gradients, slower
normal_weight: 1  # above 1, a false alarm costs more than a miss
