# A scout reads all the tissue, and the patch model gives second opinions.
_target_: nodescout.sampling.scout.ScoutSampler
budget: 2500  # points on a slide, at most
suspect_score: -1  # log-odds above which the scout's map is suspicious
even_share: 0.1  # of the budget, at most, for evenly spread points
even_spacing_um: 500
