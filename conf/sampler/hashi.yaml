# The DMC paper's baseline.
_target_: nodescout.sampling.hashi.HashiSampler
rounds: 20
points_per_round: 400
