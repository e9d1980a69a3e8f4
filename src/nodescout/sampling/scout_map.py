"""A scout's map: log-odds on a lattice of steps, each 2 x 2 grid cells, with NaN on glass."""

from typing import NamedTuple

import cv2
import numpy as np

from nodescout.core.clustering import islands
from nodescout.core.geometry import GRID_MPP, Array, Box, Grid, Mask, Points
from nodescout.sampling.samples import Samples

STEP_CELLS = 2
STEP_UM = STEP_CELLS * GRID_MPP
SMOOTHING_UM = 31.0  # the SD over which neighbouring answers are averaged, unless the scout has its own
SPOT_SMOOTHING_UM = 20.0  # the same where a second model will check each spot, so that none is diluted
OPINION_UM = 25.0  # the SD over which a second opinion spreads
OPINION_FLOOR = 0.3  # it holds in full while its weight is above this, and fades beyond
PLACE_STEPS = 4  # 62 um: one place to look
ISLAND_GAP_STEPS = 16  # tissue is worked on in pieces that are at least this far apart, as most is glass


class JoinRule(NamedTuple):
    """How the scout's log-odds and a second model's make one, at a scored point. By default, their mean."""

    scout_weight: float = 0.5
    model_weight: float = 0.5
    offset: float = 0.0


MEAN = JoinRule()


def on_steps(cells: Mask) -> Mask:
    """The steps that hold any of these cells."""
    grown = cv2.dilate(cells.view(np.uint8), np.ones((STEP_CELLS,) * 2, np.uint8), anchor=(0, 0))
    return grown[::STEP_CELLS, ::STEP_CELLS] > 0


def smoothed(scout: Array, sd_um: float = SMOOTHING_UM) -> Array:
    """A Gaussian average over tissue only, so a lesion at the capsule is as clear as one inside."""
    field = np.full(scout.shape, np.nan, np.float32)
    for top, left, known in islands(np.isfinite(scout), ISLAND_GAP_STEPS + int(4 * sd_um / STEP_UM)):
        window = Box(left, top, *known.shape[::-1]).window
        values = np.where(known, scout[window].astype(np.float32), 0)
        np.divide(blurred(values, sd_um), blurred(known, sd_um), out=field[window], where=known)
    return field


def joined(
    field: Array, own: Array, grid: Grid, points_px: Points, scores: Array, rule: JoinRule = MEAN
) -> Array:
    """At a scored point, what `rule` makes of the scout's `own` map and the score. Far from any, `field`.

    What spreads is the change, so the scout's finer borders are kept.
    """
    if not len(scores):
        return field
    steps = steps_of(grid, points_px)
    at_points = rule.scout_weight * own[steps] + rule.model_weight * scores + rule.offset
    return field + spread(at_points - field[steps], steps, field.shape)


def spread(changes: Array, steps: tuple[Array, Array], shape: tuple[int, ...]) -> Array:
    """A map that holds each change at its step and nearby, and fades to 0 farther off."""
    total, count = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    np.add.at(total, steps, changes)
    np.add.at(count, steps, 1)
    alone = 1 / (2 * np.pi * (OPINION_UM / STEP_UM) ** 2)  # a point's weight at its own place
    return blurred(total, OPINION_UM) / np.maximum(blurred(count, OPINION_UM), OPINION_FLOOR * alone)


def steps_of(grid: Grid, points_px: Points) -> tuple[Array, Array]:
    rows, columns = grid.cells(points_px)
    return rows // STEP_CELLS, columns // STEP_CELLS


def points_at(grid: Grid, tissue: Mask, rows: Array, columns: Array) -> Points:
    """The first tissue cell of each step."""
    down, across = np.indices((STEP_CELLS,) * 2).reshape(2, -1)
    rows = np.minimum(rows[:, None] * STEP_CELLS + down, tissue.shape[0] - 1)
    columns = np.minimum(columns[:, None] * STEP_CELLS + across, tissue.shape[1] - 1)
    first = np.arange(len(rows)), tissue[rows, columns].argmax(axis=1)
    return grid.centres(rows[first], columns[first])


def best_steps(merit: Array, allowed: Mask) -> tuple[Array, Array]:
    """Rows and columns of the best allowed step of each place, best first."""
    rows, columns = np.divmod(np.flatnonzero(allowed), allowed.shape[1])
    order = np.argsort(-merit[rows, columns], kind="stable")
    places = (rows // PLACE_STEPS * allowed.shape[1] + columns // PLACE_STEPS)[order]
    best = order[np.sort(np.unique(places, return_index=True)[1])]
    return rows[best], columns[best]


def best_points(grid: Grid, tissue: Mask, scout: Array) -> Samples:
    """A scout's map as if it had been asked once in each place."""
    steps = best_steps(scout, np.isfinite(scout))
    return Samples().plus_round(points_at(grid, tissue, *steps), scout[steps].astype(np.float32))


def blurred(values: Array, sd_um: float) -> Array:
    return cv2.GaussianBlur(
        values.astype(np.float32, copy=False), (0, 0), sd_um / STEP_UM, borderType=cv2.BORDER_CONSTANT
    )
