# A scout reads all the tissue, and the patch model gives second opinions.
_target_: nodescout.sampling.scout.ScoutSampler
budget: 2500
suspect_score: -1
even_share: 0.1
even_spacing_um: 500
