"""What is measured on each block of 31 um, from the pixels that were decoded for the scout.

Everything is measured at 2 um a pixel, which shows nuclei and little of a camera's noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from nodescout.core.geometry import Array, Pixels

RED, GREEN, BLUE = range(3)
BLOCK_PX = 16  # after halving
FINE_PX, COARSE_PX = 1, 3  # the distances over which detail is measured
RIM_PX = 2 * COARSE_PX  # that a tile needs around its blocks, before halving
ROW_STEP = 4  # detail and means come from every fourth row, which is enough and takes a quarter of the time
DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)  # motion blurs only one of them
POOLED_BLOCKS = 3


@dataclass(frozen=True)
class Measures:
    """Grey levels, each averaged over a block and its neighbours. The first axis is named below."""

    mean: Array  # by colour
    brightest: Array  # by colour
    darkest: Array  # by colour
    detail: Array  # red and green: the mean difference between pixels that are about a nucleus apart
    fine: Array  # by direction: the mean size of the second difference over FINE_PX
    coarse: Array  # the same over COARSE_PX
    own_red: Array  # not averaged: the mean of this block alone
    darkest_red: Array  # not averaged: the darkest pixel of all those blocks

    @classmethod
    def of(cls, layers: Array) -> "Measures":
        """Names the layers that `measure_tile` gives. They may have any further axes."""
        averaged = np.split(layers[:-2], np.cumsum([3, 3, 3, 2, len(DIRECTIONS)]))
        return cls(*averaged, *layers[-2:])

    @cached_property
    def range(self) -> Array:
        return self.brightest - self.darkest


def measure_tile(tile: Pixels) -> Array:
    """The layers of `Measures`, by row and column, for whole blocks at 10x with RIM_PX around them."""
    half = cv2.resize(tile, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    colours, grey = cv2.split(half), cv2.cvtColor(half, cv2.COLOR_RGB2GRAY)
    height, width = (side - 2 * COARSE_PX for side in grey.shape)

    def rows(image: Array, down: int = 0, across: int = 0) -> Array:
        top, left = COARSE_PX + down, COARSE_PX + across
        return image[top + 1 : top + height : ROW_STEP, left : left + width]

    sampled = [rows(colour) for colour in colours]
    for colour in colours[:2]:
        differences = (
            cv2.absdiff(rows(colour), rows(colour, *by)) for by in ((0, COARSE_PX), (COARSE_PX, 0))
        )
        sampled.append(cv2.addWeighted(next(differences), 0.5, next(differences), 0.5, 0))
    means = _block_means(np.stack(sampled + _second_differences(partial(rows, grey))))

    inner = np.stack(colours)[:, COARSE_PX:-COARSE_PX, COARSE_PX:-COARSE_PX]
    extremes = [_over_blocks(reduction, inner) for reduction in (np.maximum, np.minimum)]
    layers = np.concatenate([means[:3], *extremes, means[3:]]).transpose(1, 2, 0)
    pooled = cv2.blur(layers, (POOLED_BLOCKS,) * 2, borderType=cv2.BORDER_REFLECT_101)
    darkest_red = cv2.erode(extremes[1][RED], np.ones((POOLED_BLOCKS,) * 2, np.uint8))
    return np.ascontiguousarray(np.concatenate([pooled.transpose(2, 0, 1), [means[RED], darkest_red]]))


def finest_focus(view: Pixels) -> float:
    """Fine detail over coarse, in the softest direction. The view is not halved, so slight blur shows too."""
    green = np.ascontiguousarray(view[..., GREEN])
    height, width = (side - 2 * COARSE_PX for side in green.shape)

    def inner(down: int, across: int) -> Array:
        return green[COARSE_PX + down :, COARSE_PX + across :][:height, :width]

    fine, coarse = np.reshape([cv2.mean(each)[0] for each in _second_differences(inner)], (2, -1))
    return float(np.min(fine / (coarse + 0.1)))


def _second_differences(moved: Callable[[int, int], Array]) -> list[Array]:
    """Their size in each direction, fine and then coarse. `moved` gives the pixels, moved down and across."""
    twice, differences = cv2.add(moved(0, 0), moved(0, 0), dtype=cv2.CV_16S), []
    for reach in FINE_PX, COARSE_PX:
        for down, across in DIRECTIONS:
            sides = moved(reach * down, reach * across), moved(-reach * down, -reach * across)
            differences.append(cv2.absdiff(twice, cv2.add(*sides, dtype=cv2.CV_16S)))
    return differences


def _block_means(sampled: Array) -> Array:
    count, height, width = sampled.shape
    rows = BLOCK_PX // ROW_STEP
    sums = sampled.reshape(-1, rows, width).sum(axis=1, dtype=np.int16).astype(np.float32)
    means = cv2.resize(sums, (width // BLOCK_PX, len(sums)), interpolation=cv2.INTER_AREA) / rows
    return means.reshape(count, height // rows, -1)


def _over_blocks(reduction: np.ufunc, planes: Array) -> Array:
    """NumPy reduces quickly only across rows, so the columns are turned into rows in between."""
    count, height, width = planes.shape
    by_row = reduction.reduce(planes.reshape(-1, BLOCK_PX, width), axis=1)
    by_block = reduction.reduce(cv2.transpose(by_row).reshape(width // BLOCK_PX, BLOCK_PX, -1), axis=1)
    return by_block.T.reshape(count, height // BLOCK_PX, -1)
