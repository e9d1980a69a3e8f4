"""From scored points to maps on the 1.25x grid."""

import cv2
import numpy as np

from nodescout.core.geometry import Array, Box, Grid, Mask, Points, logit, sigmoid
from nodescout.core.parallel import thread_map
from nodescout.core.pooling import max_pooled
from nodescout.sampling.grid import paint_squares
from nodescout.sampling.scout_map import (
    MEAN,
    PLACE_STEPS,
    SMOOTHING_UM,
    SPOT_SMOOTHING_UM,
    STEP_CELLS,
    JoinRule,
    joined,
    smoothed,
)
from nodescout.sampling.tissue_index import TissueIndex

PAINTED_STEPS = 256  # a side. In such squares, glass is skipped and little memory is needed


def linear_heatmap(grid: Grid, tissue: Mask, points_px: Points, probabilities: Array) -> Array:
    """Interpolates between points, as the DMC paper does. Glass, and tissue with no point, are 0."""
    index = TissueIndex(tissue)
    return index.image(np.nan_to_num(index.interpolate(*grid.cells(points_px), probabilities)).clip(0, 1))


def patch_heatmap(grid: Grid, tissue: Mask, points_px: Points, probabilities: Array, side_um: float) -> Array:
    """Paints each patch as one flat square, as the CAMELYON17 paper does."""
    return paint_squares(grid, points_px, probabilities.astype(np.float32), side_um) * tissue


def scouted_heatmap(
    grid: Grid,
    tissue: Mask,
    scout: Array,
    points_px: Points,
    probabilities: Array,
    smoothing_um: float = SMOOTHING_UM,
    rule: JoinRule | None = MEAN,
) -> tuple[Array, Array]:
    """A scout's map joined with second opinions at some points; and its highest value in each place.

    With no `rule`, the map is the scout's alone.
    """
    field = smoothed(scout, smoothing_um)
    if rule and len(probabilities):
        own = smoothed(scout, SPOT_SMOOTHING_UM)
        field = joined(field, own, grid, points_px, logit(probabilities), rule)
    steps, heatmap = np.zeros(field.shape, np.float32), np.zeros(grid.shape, np.float32)

    def paint(box: Box) -> None:
        if (known := np.isfinite(field[box.window])).any():
            own = steps[box.window]
            np.copyto(own, sigmoid(field[box.window]), where=known)
            cells = Box(*(side * STEP_CELLS for side in box)).window
            rows, columns = tissue[cells].shape
            enlarged = cv2.resize(own, None, fx=STEP_CELLS, fy=STEP_CELLS, interpolation=cv2.INTER_NEAREST)
            np.multiply(enlarged[:rows, :columns], tissue[cells], out=heatmap[cells])

    list(thread_map(paint, Box(0, 0, *field.shape[::-1]).tiles(PAINTED_STEPS, PAINTED_STEPS)))
    places = max_pooled(steps, PLACE_STEPS)
    return heatmap, places[places > 0]


def examined(grid: Grid, tissue: Mask, points_px: Points, reach_um: float) -> Mask:
    """The tissue that lay inside the widest view of some point."""
    return paint_squares(grid, points_px, np.ones(len(points_px), np.uint8), reach_um).view(bool) & tissue


def to_uint8(heatmap: Array) -> Array:
    return cv2.convertScaleAbs(heatmap.view(np.uint8) if heatmap.dtype == bool else heatmap, alpha=255)
