"""From scored points to maps on the 1.25x grid."""

import numpy as np

from nodescout.geometry import Array, Grid, Mask, Points
from nodescout.sampling.grid import paint_squares
from nodescout.sampling.surface import Surface


def linear_heatmap(grid: Grid, tissue: Mask, points_px: Points, probabilities: Array) -> Array:
    """The DMC paper's: probabilities interpolated between points. 0 on glass, and on pieces with no point."""
    surface = Surface(tissue)
    return surface.image(np.nan_to_num(surface.interpolate(*grid.cells(points_px), probabilities)).clip(0, 1))


def patch_heatmap(grid: Grid, tissue: Mask, points_px: Points, probabilities: Array, side_um: float) -> Array:
    """The CAMELYON17 paper's: each patch is one flat square."""
    return paint_squares(grid, points_px, probabilities.astype(np.float32), side_um) * tissue


def examined(grid: Grid, tissue: Mask, points_px: Points, reach_um: float) -> Mask:
    """The tissue that lay inside the widest view of some point."""
    return paint_squares(grid, points_px, np.ones(len(points_px), np.uint8), reach_um).view(bool) & tissue


def to_uint8(heatmap: Array) -> Array:
    return (heatmap * 255 + 0.5).astype(np.uint8)
