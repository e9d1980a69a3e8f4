"""Cohen's kappa and the confusion matrix, for ratings on an ordered scale such as the pN stages."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nodescout.core.geometry import Array


def confusion_matrix(truth: Sequence[str], predicted: Sequence[str], scale: Sequence[str]) -> Array:
    """Counts, with a row for each true value and a column for each predicted one."""
    counts = Counter(zip(truth, predicted, strict=True))
    return np.array([[counts[true, guess] for guess in scale] for true in scale], np.int64)


def quadratic_kappa(truth: Sequence[str], predicted: Sequence[str], scale: Sequence[str]) -> float:
    """Cohen's kappa with quadratic weights. NaN when both ratings are one and the same value throughout."""
    counts, steps = confusion_matrix(truth, predicted, scale), np.arange(len(scale))
    weights = np.subtract.outer(steps, steps) ** 2
    by_chance = (weights * np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum()
    return float(1 - (weights * counts).sum() * counts.sum() / by_chance) if by_chance else float("nan")
