"""From the probabilities of a slide's scored points to one probability for the slide.

With no fitted classifier and no point above 0.5, it is just under the highest point's. Otherwise it is
0.5 + 0.5 e / (e + 4), where e is the logarithm of the summed odds of the points above 0.5. With a scout, the
points are the heatmap's highest values in each square of 62 um.
"""

import numpy as np

from nodescout.core.geometry import Array

FEATURE_NAMES = ("count", "maximum", "share_low", "share_middle", "share_high")
MOST_CERTAIN = 1 - 2.0**-24  # the last float32 under 1, so that odds stay finite
HALFWAY_EVIDENCE = 4.0  # summed odds of e^4, such as one point at 0.98, give 0.75


def slide_features(probabilities: Array) -> Array:
    """Of the points above 0.5: their count, maximum and shares in three equal bins. Zeros without any."""
    positive = _positive(probabilities)
    if not len(positive):
        return np.zeros(len(FEATURE_NAMES))
    histogram, _ = np.histogram(positive, bins=3, range=(0.5, 1))
    return np.array([len(positive), positive.max(), *histogram / len(positive)])


def rule_probability(probabilities: Array) -> float:
    """Ranks slides when no classifier is fitted. It is at least 0.5 exactly when some point is above 0.5.

    Summed odds let a few sure points outweigh many doubtful ones, and still grow with the amount of
    tumour where the maximum has long reached 1.
    """
    positive = np.minimum(_positive(probabilities), MOST_CERTAIN)
    if not len(positive):
        # The margin survives rounding in a results file.
        return 0.998 * float(np.max(probabilities, initial=0))
    evidence = np.log(np.sum(positive / (1 - positive)))
    return float(0.5 + 0.5 * evidence / (evidence + HALFWAY_EVIDENCE))


def _positive(probabilities: Array) -> Array:
    values = np.asarray(probabilities)
    return values[values > 0.5].astype(np.float64)
