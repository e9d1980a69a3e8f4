"""Two-means in one dimension, which the sampler and the lesion thresholds share."""

import numpy as np

from nodescout.geometry import Array


def two_means(values: Array) -> tuple[float, float]:
    """The lower and upper centre. Sorted values split at one place, so every split is tried: no seed."""
    ordered = np.sort(values, axis=None).astype(np.float64)
    if len(ordered) < 2:
        return float(ordered[0]), float(ordered[0])
    low_sums = np.cumsum(ordered)[:-1]
    high_sums = ordered.sum() - low_sums
    low_counts = np.arange(1, len(ordered))
    high_counts = len(ordered) - low_counts
    best = np.argmax(low_sums**2 / low_counts + high_sums**2 / high_counts)
    return float(low_sums[best] / low_counts[best]), float(high_sums[best] / high_counts[best])
