"""Thin ink cannot be told from a deep stain, but it lowers a scout's scores by up to 2 in log-odds.

So dim tissue counts as read, except around a place that fell short of the threshold by less than that.
"""

import cv2
import numpy as np

from nodescout.core.geometry import Array, Mask

NEAR_MISS = 2.0  # in log-odds
REACH_UM = 250.0  # past the rim of a dim patch that could just hide a deposit


def around_near_misses(dim: Mask, scores: Array, step_um: float) -> Mask:
    """The part of `dim` that lies around a near miss. `scores` are log-odds, with the threshold at 0."""
    square = np.ones((2 * round(REACH_UM / step_um) + 1,) * 2, np.uint8)
    near_a_call = cv2.dilate((scores >= 0).view(np.uint8), square) > 0
    misses = dim & (scores > -NEAR_MISS) & ~near_a_call
    return dim & (cv2.dilate(misses.view(np.uint8), square) > 0)
