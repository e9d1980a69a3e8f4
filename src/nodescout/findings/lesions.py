"""Tumour deposits: their outlines, sizes and grades.

A weak speck is a focus smaller than a disc of 135 um, whose log-odds are nowhere 2 above the threshold. It
joins no other focus.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from nodescout.annotations.outlines import rasterize, trace
from nodescout.core.clustering import islands, linked_groups
from nodescout.core.geometry import Array, Grid, Mask, logit, sigmoid
from nodescout.findings.grades import grade_of, near_limit

SAME_DEPOSIT_UM = 200.0
OUTLINE_REACH_UM = 80.0  # so that one cell above the threshold is never more than an ITC
SPECK_UM = 135.0  # a focus is a weak speck if its area is less than this disc's,
SPECK_MARGIN = 2.0  # and its log-odds nowhere pass the threshold by this much
LARGE_FRAME_CELLS = 30_000_000  # more than an ordinary slide's 25 x 60 mm


@dataclass(frozen=True)
class Lesion:
    """One deposit. `probability`, `x_px` and `y_px` are those of its peak."""

    outline: MultiPolygon  # in level-0 pixels
    area_mm2: float
    diameter_mm: float
    grade: str
    near_limit: bool
    probability: float
    x_px: int
    y_px: int
    at_least: bool = False  # it may go on where the slide was not read


def find_lesions(
    probability: Array, grid: Grid, threshold: float = 0.5, outline_margin: float = 0.0
) -> list[Lesion]:
    """The deposits that the cells above `threshold` make up, longest first.

    A strict threshold passes only the heart of a lesion. With an `outline_margin`, each focus also takes in
    the nearby cells whose log-odds fall short of the threshold by less than that.
    """
    level = float(logit(np.array(threshold)))
    edge = float(sigmoid(np.array(level - outline_margin))) if outline_margin else threshold
    sure = float(sigmoid(np.array(level + SPECK_MARGIN)))
    reach_cells, foci, specks = round(OUTLINE_REACH_UM / grid.cell_um), [], []
    # Few large pieces are quicker, and many small ones take less memory.
    gap_cells = 64 if probability.size <= LARGE_FRAME_CELLS else 16
    for top, left, cells in islands(probability > edge, max(gap_cells, reach_cells)):
        values = probability[top:, left:][: len(cells), : cells.shape[1]]
        called = cells & (values > threshold)
        if not called.any():
            continue
        if outline_margin:
            cells = _grown_within(called, cells, reach_cells)
        weak = _weak_specks(cells, values >= sure, grid)
        origin_px = left * grid.cell_px, top * grid.cell_px
        foci += trace(cells & ~weak, grid.cell_px, origin_px).geoms
        specks += trace(weak, grid.cell_px, origin_px).geoms

    def within_frame(polygons: list[Polygon]) -> MultiPolygon:
        """The last row and column of cells may overhang the frame."""
        frame_px = grid.width_px, grid.height_px
        return shapely.transform(MultiPolygon(polygons), lambda vertices: np.minimum(vertices, frame_px))

    outlines = group_deposits(within_frame(foci), grid.mpp)
    outlines += [MultiPolygon([speck]) for speck in within_frame(specks).geoms]
    lesions = [_describe(outline, probability, grid) for outline in outlines]
    return sorted(lesions, key=lambda lesion: (-lesion.diameter_mm, -lesion.probability))


def _grown_within(called: Mask, allowed: Mask, reach_cells: int) -> Mask:
    """The allowed cells that are near a called one, and connected to it."""
    distance = cv2.distanceTransform((~called).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    near = allowed & (distance <= reach_cells)
    focus = _focus_numbers(near)
    near[near] = (np.bincount(focus, called[near]) > 0)[focus]
    return near


def _weak_specks(cells: Mask, sure: Mask, grid: Grid) -> Mask:
    """The foci that are small and barely called. Each stands alone, or chance would chain them together."""
    focus, weak = _focus_numbers(cells), np.zeros_like(cells)
    is_small = np.bincount(focus) * grid.cell_um**2 < np.pi * (SPECK_UM / 2) ** 2
    weak[cells] = (is_small & (np.bincount(focus, sure[cells]) == 0))[focus]
    return weak


def _focus_numbers(cells: Mask) -> Array:
    """For each of the cells, in reading order, the number of the focus that it is in."""
    return cv2.connectedComponents(cells.view(np.uint8), connectivity=4)[1][cells]


def group_deposits(outlines: MultiPolygon, mpp: float) -> list[MultiPolygon]:
    """Joins foci that lie within 200 um of each other, directly or by way of other foci."""
    foci, gap_px = shapely.get_parts(outlines), SAME_DEPOSIT_UM / mpp
    if not len(foci):
        return []
    # A prepared outline is indexed, so the more detailed one of each pair must come first.
    foci = foci[np.argsort(-shapely.get_num_coordinates(foci), kind="stable")]
    reaches = shapely.box(*(shapely.bounds(foci) + np.array([-1, -1, 1, 1]) * gap_px).T)
    pairs = shapely.STRtree(foci).query(reaches)
    first, second = pairs[:, pairs[0] < pairs[1]]

    # One vertex of each focus links most of a crowd of specks, which spares their exact distances.
    vertex = shapely.get_coordinates(shapely.get_point(shapely.get_exterior_ring(foci), 0))
    linked = np.hypot(*(vertex[first] - vertex[second]).T) <= gap_px
    groups = linked_groups(len(foci), first[linked], second[linked])
    unsure = groups[first] != groups[second]
    shapely.prepare(foci)
    linked[unsure] = shapely.dwithin(foci[first[unsure]], foci[second[unsure]], gap_px)

    groups = linked_groups(len(foci), first[linked], second[linked])
    order = np.argsort(groups, kind="stable")
    return list(shapely.multipolygons(foci[order], indices=groups[order]))


def diameter_mm(outline: MultiPolygon, mpp: float) -> float:
    """The longest distance between two of its points."""
    corners = shapely.get_coordinates(outline.convex_hull) @ np.array([1, 1j])
    return float(np.abs(corners[:, None] - corners).max(initial=0) * mpp / 1000)


def grade_of_lesions(lesions: list[Lesion]) -> str:
    """The grade by size of a slide with these lesions, longest first."""
    return lesions[0].grade if lesions else "negative"


def grade_of_outlines(outlines: MultiPolygon, mpp: float) -> str:
    """The grade of the longest deposit, as for a slide's true outlines."""
    return grade_of(max((diameter_mm(deposit, mpp) for deposit in group_deposits(outlines, mpp)), default=0))


def _describe(outline: MultiPolygon, probability: Array, grid: Grid) -> Lesion:
    diameter = diameter_mm(outline, grid.mpp)
    peak, x_px, y_px = _peak(outline, probability, grid)
    area = outline.area * (grid.mpp / 1000) ** 2
    return Lesion(outline, area, diameter, grade_of(diameter), near_limit(diameter), peak, x_px, y_px)


def _peak(outline: MultiPolygon, probability: Array, grid: Grid) -> tuple[float, int, int]:
    """The highest cell. Of equal ones, the middle of the middle row, not a corner."""
    left, top, right, bottom = np.ceil(np.array(outline.bounds) / grid.cell_px).astype(int)
    window = probability[top:bottom, left:right]
    # Whole cells again: a cell that the frame cuts short may have lost its centre.
    cells = shapely.transform(outline, lambda vertices: np.ceil(vertices / grid.cell_px))
    inside = rasterize(cells, window.shape, 1, (left, top))
    peak = window.max(where=inside, initial=0)
    highest = inside & (window == peak)
    row = _middle(highest.any(axis=1))
    x_px, y_px = grid.centres(np.array([top + row]), np.array([left + _middle(highest[row])]))[0]
    return float(peak), int(x_px), int(y_px)


def _middle(flags: Array) -> int:
    indices = np.flatnonzero(flags)
    return int(indices[len(indices) // 2])
