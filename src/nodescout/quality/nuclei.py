"""Finds nuclei as dark round spots, to measure their size."""

from typing import NamedTuple

import cv2
import numpy as np

from nodescout.core.geometry import Array, Pixels

ZOOM = 2  # so that nuclei of half their size are still resolved
SCALES = 8  # each is wider than the last by the root of two
SPOT_WIDTH = 2 * 2**0.75  # of the disc that a difference of two Gaussians fits best, in SDs of the narrower
MIN_CONTRAST, MIN_ROUNDNESS = 2.0, 0.75
MARGIN_PX = 4
MAX_MEAN_RED = 200  # in a brighter patch, most spots are twists of collagen
MIN_NUCLEI = 40
MIN_NUCLEAR_CONTRAST = 9.0  # under half of the usual. In a fainter stain, most spots are noise


class Spots(NamedTuple):
    diameters_px: Array
    contrasts: Array  # in grey levels


def nuclear_diameter_px(patches: Pixels) -> float | None:
    """The median diameter of the darker spots, weighted by width. None if there are too few to tell."""
    spots = [dark_spots(patch) for patch in patches if patch[..., 0].mean() < MAX_MEAN_RED]
    diameters, contrasts = np.concatenate([np.empty((2, 0)), *spots], axis=1)
    if len(contrasts) < MIN_NUCLEI or (darkest := np.percentile(contrasts, 95)) < MIN_NUCLEAR_CONTRAST:
        return None
    darker = np.sort(diameters[contrasts > 0.7 * darkest])
    weights = np.cumsum(darker)
    return float(darker[np.searchsorted(weights, weights[-1] / 2)])


def dark_spots(patch: Pixels) -> Spots:
    """The peaks of the difference of Gaussians over place and scale, in red, which only nuclei absorb."""
    red = cv2.resize(patch[..., 0].astype(np.float32), None, fx=ZOOM, fy=ZOOM)
    sds = 0.85 * 2 ** (np.arange(SCALES + 1) / 2)
    blurred, response = cv2.GaussianBlur(red, (0, 0), sds[0]), np.empty((SCALES, *red.shape), np.float32)
    for sd, layer in zip(sds[:-1], response, strict=True):  # blurring again by one SD doubles the variance
        sharper, blurred = blurred, cv2.GaussianBlur(blurred, (2 * round(3 * sd) + 1,) * 2, sd)
        np.subtract(blurred, sharper, out=layer)
    scale, y, x = _peaks(response)

    peak, finer, coarser = (response[scale + step, y, x] for step in (0, -1, 1))
    between = (coarser - finer) / (2 * (2 * peak - finer - coarser) + 1e-6)  # a parabola's vertex
    diameters_px = SPOT_WIDTH * sds[scale] * 2 ** (between / 2) / ZOOM
    is_round = _roundness(response, scale, y, x) > MIN_ROUNDNESS
    return Spots(diameters_px[is_round], peak[is_round])


def _peaks(response: Array) -> Array:
    """The scale, row and column of each value that no neighbour exceeds, away from the edges."""
    inner, peaks = np.s_[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX], []
    for scale in range(1, SCALES - 1):
        around = cv2.dilate(response[scale - 1 : scale + 2].max(axis=0), np.ones((3, 3), np.uint8))[inner]
        is_peak = (response[scale][inner] == around) & (around >= MIN_CONTRAST)
        y, x = np.divmod(np.flatnonzero(is_peak), is_peak.shape[1])
        peaks.append([np.full_like(y, scale), y + MARGIN_PX, x + MARGIN_PX])
    return np.concatenate(peaks, axis=1)


def _roundness(response: Array, scale: Array, y: Array, x: Array) -> Array:
    """From the curvatures at each peak: 1 for a disc, and 0 for a fibre."""

    def at(down: int, across: int) -> Array:
        return response[scale, y + down, x + across]

    xx, yy = at(0, 2) + at(0, -2) - 2 * at(0, 0), at(2, 0) + at(-2, 0) - 2 * at(0, 0)
    xy = (at(2, 2) + at(-2, -2) - at(2, -2) - at(-2, 2)) / 4
    return 4 * (xx * yy - xy**2) / ((xx + yy) ** 2 + 1e-6)
