"""Converts between outlines (Shapely geometry in level-0 pixels) and masks."""

import cv2
import numpy as np
import shapely
from shapely import MultiPolygon

from nodescout.core.geometry import Array, Mask, Points


def polygons_of(geometry: shapely.Geometry) -> MultiPolygon:
    """The parts that have an area, without the lines and points that overlays leave behind."""
    parts = shapely.get_parts(shapely.get_parts(geometry))
    parts = parts[shapely.area(parts) > 0]
    return shapely.multipolygons(parts) if len(parts) else MultiPolygon()


def rasterize(
    outlines: MultiPolygon, shape: tuple[int, int], cell_px: float, origin_px: tuple[float, float] = (0, 0)
) -> Mask:
    """The cells whose centre lies inside. OpenCV's fill also takes every cell that the border touches."""
    mask = np.zeros(shape, bool)
    vertices, ring = shapely.get_coordinates(
        shapely.get_rings(shapely.get_parts(outlines)), return_index=True
    )
    vertices = (vertices - origin_px) / cell_px - 0.5
    is_edge = ring[1:] == ring[:-1]
    (x0, y0), (x1, y1) = vertices[:-1][is_edge].T, vertices[1:][is_edge].T

    first, last = (np.ceil(y).clip(0, shape[0]).astype(int) for y in (np.minimum(y0, y1), np.maximum(y0, y1)))
    crossings = last - first
    edge = np.repeat(np.arange(len(first)), crossings)
    if not len(edge):
        return mask
    rows = first[edge] + np.arange(len(edge)) - (np.cumsum(crossings) - crossings)[edge]
    x = x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    columns = np.ceil(x).clip(0, shape[1]).astype(int)

    top, left, bottom, right = rows.min(), columns.min(), rows.max() + 1, columns.max()
    flips = np.zeros((bottom - top, right - left + 1), bool)
    np.logical_xor.at(flips, (rows - top, columns - left), True)
    mask[top:bottom, left:right] = np.logical_xor.accumulate(flips, axis=1)[:, :-1]
    return mask


def trace(mask: Mask, cell_px: float = 1, origin_px: tuple[float, float] = (0, 0)) -> MultiPolygon:
    """Valid polygons, with holes, that follow the edges of the mask's cells exactly."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8, order="C"))
    if not width:
        return MultiPolygon()
    # Contours run through pixel centres. At twice the size, each such centre names one corner of a cell.
    cells = mask[top : top + height, left : left + width].astype(np.uint8)
    doubled = cv2.resize(cells, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    corners = ((np.concatenate(contours)[:, 0] + 1) // 2 + (left, top)) * cell_px + origin_px
    numbers, parents = np.arange(len(contours)), hierarchy[0, :, 3]
    rings = shapely.linearrings(corners, indices=numbers.repeat([len(contour) for contour in contours]))
    shells = np.where(parents < 0, numbers, parents)
    order = np.lexsort((parents >= 0, shells))  # each shell, then its holes
    polygons = shapely.polygons(rings[order], indices=np.unique(shells, return_inverse=True)[1][order])
    return polygons_of(shapely.geometrycollections(shapely.make_valid(polygons, method="structure")))


def covered_share(
    outlines: MultiPolygon, points_px: Points, side_px: float, frame_px: tuple[int, int]
) -> Array:
    """How much of the square around each point is inside the outlines, of the part that is in the frame."""
    boxes = np.hstack([np.maximum(points_px - side_px / 2, 0), np.minimum(points_px + side_px / 2, frame_px)])
    squares = shapely.box(*boxes.T)
    shapely.prepare(outlines)
    shares = shapely.contains(outlines, squares).astype(float)
    for index in np.flatnonzero(shapely.intersects(outlines, squares) & (shares == 0)):
        shares[index] = shapely.clip_by_rect(outlines, *boxes[index]).area / squares[index].area
    return shares


def major_variance(region: Mask) -> float:
    """The variance of a region's cells along its long axis. Its moment ellipse is 4 SDs long."""
    moments = cv2.moments(region.view(np.uint8), binaryImage=True)
    xx, xy, yy = (moments[name] / moments["m00"] for name in ("mu20", "mu11", "mu02"))
    return float((xx + yy) / 2 + np.hypot((xx - yy) / 2, xy))
