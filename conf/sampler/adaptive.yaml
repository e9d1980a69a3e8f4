# The DMC paper's Algorithm 1, sparse as published. Cells are those of the 1.25x grid.
_target_: nodescout.sampling.adaptive.AdaptiveSampler
cover_tissue: false  # start from points that put all the tissue inside some view
points_per_round: 2000  # the paper's N_A
max_rounds: 100  # T
superpixel_cells: 1000  # A
compactness: 20
border_spacing_cells: 60  # d
gradient_cap: 0.3  # on f_grad
edge_threshold: 0.03  # T_grad
density_radius_cells: 8  # epsilon
density_limit: 1  # T_rho
suspect_score: -1  # T_f
suspect_gradient: 0.1  # T_g
