"""A scout's tiles: squares of pixels that give a square of answers, one for each step."""

import cv2
import numpy as np

from nodescout.core.geometry import Array, Pixels
from nodescout.models.spec import SCOUT_STRIDE_PX, SCOUT_VIEW

SMOOTHING_STEPS = 1.0  # the SD


def side_px(steps: int) -> int:
    """The side of the square that gives this many answers a side."""
    return SCOUT_VIEW.size_px + (steps - 1) * SCOUT_STRIDE_PX


def square_at(tile: Pixels, row: int, column: int, steps: int) -> Pixels:
    """The part of a tile that gives `steps` answers a side, from this step on. Both have one view."""
    top, left, side = row * SCOUT_STRIDE_PX, column * SCOUT_STRIDE_PX, side_px(steps)
    return np.ascontiguousarray(tile[:, top : top + side, left : left + side])


def smoothed_tile(answers: Array) -> Array:
    """One tile's answers, smoothed about as the whole map will be."""
    return cv2.GaussianBlur(answers, (0, 0), SMOOTHING_STEPS, borderType=cv2.BORDER_REPLICATE)
