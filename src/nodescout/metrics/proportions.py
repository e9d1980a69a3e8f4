"""Sensitivity and specificity: their exact intervals, and the threshold that reaches a sensitivity."""

import math
from collections.abc import Sequence
from itertools import count

import numpy as np


def exact_interval(hits: int, total: int) -> tuple[float, float] | None:
    """The 95% Clopper-Pearson interval. A bootstrap would claim that 10 of 10 leaves no doubt."""
    from scipy.special import betaincinv  # scipy.stats has the interval, but takes a second to import

    if not total:
        return None
    misses = total - hits
    low = betaincinv(hits, misses + 1, 0.025) if hits else 0
    high = betaincinv(hits + 1, misses, 0.975) if misses else 1
    return float(low), float(high)


def threshold_for(sensitivity: float, tumor: Sequence[float], normal: Sequence[float]) -> float | None:
    """A threshold above 0 that this share of the tumour scores exceed, and as few others as can be.

    It lies about midway between the last score needed and the next lower one, in few digits. None if there
    is no tumour score, or if one that is needed is 0.
    """
    needed = math.ceil(round(sensitivity * len(tumor), 9))
    last = sorted(tumor, reverse=True)[needed - 1] if needed else 0
    if last <= 0:
        return None
    lower = max((score for score in (*tumor, *normal) if score < last), default=0)
    middle = (last + lower) / 2
    if np.float32(middle) >= np.float32(last):  # heatmaps are float32, which has nothing between the two
        return lower or None
    rounded = (round(middle, digits) for digits in count(2))
    return next(value for value in rounded if abs(value - middle) <= (last - lower) / 8)
