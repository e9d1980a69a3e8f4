# The DMC paper's Algorithm 1, sparse as published. Cells are those of the 1.25x grid.
_target_: nodescout.sampling.adaptive.AdaptiveSampler
cover_tissue: false
points_per_round: 2000
max_rounds: 100
superpixel_cells: 1000
compactness: 20
border_spacing_cells: 60
gradient_cap: 0.3
edge_threshold: 0.03
density_radius_cells: 8
density_limit: 1
suspect_score: -1
suspect_gradient: 0.1
