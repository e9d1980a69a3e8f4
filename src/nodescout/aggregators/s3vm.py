"""The Lagrangian semi-supervised SVM of Bagattini, Cappanera and Schoen.

It fits an SVM, gives the unlabelled slides the labels of least hinge loss, and fits again, while their weight
rises. A Lagrange multiplier holds the share of tumour among them. The weight schedule is ours, and the
results have not been compared with the authors' code.

It is a local search. From a very poor first SVM, or with a wrong share, it can end up worse than the plain
SVM.
"""

from typing import Any

import numpy as np

from nodescout.core.geometry import Array, Mask

UNLABELLED_WEIGHTS = (0.01, 0.03, 0.1, 0.25, 0.5, 1.0)  # early guesses are poor, so they count for little
MAX_RELABELLINGS = 10  # at each weight


def fit_s3vm(svm: Any, features: Array, labels: Mask, unlabelled: Array, positive_share: float) -> None:
    """Fits a scikit-learn SVC in place, in turn with guessing the labels of the unlabelled points."""
    svm.fit(features, labels)
    guesses = balanced_labels(svm.decision_function(unlabelled), positive_share)
    everything = np.concatenate([features, unlabelled])
    for weight in UNLABELLED_WEIGHTS:
        weights = np.concatenate([np.ones(len(features)), np.full(len(unlabelled), weight)])
        for _ in range(MAX_RELABELLINGS):
            svm.fit(everything, np.concatenate([labels, guesses]), sample_weight=weights)
            previous, guesses = guesses, balanced_labels(svm.decision_function(unlabelled), positive_share)
            if (guesses == previous).all():
                break


def balanced_labels(decisions: Array, positive_share: float) -> Mask:
    """The labels of least hinge loss among those with the given share of positives.

    With the constraint priced by a multiplier, each point decides alone: it is positive if that saves more
    loss than the multiplier. The dual is piecewise linear with corners at those savings and the
    constraint's violation as its slope, so trying every corner solves it. Equal points, such as slides
    with nothing above 0.5, get equal labels even if the share is then missed.
    """
    savings = np.maximum(0, 1 + decisions) - np.maximum(0, 1 - decisions)
    multipliers = np.concatenate([[-np.inf], np.unique(savings)])
    positives = len(savings) - np.searchsorted(np.sort(savings), multipliers, side="right")
    return savings > multipliers[np.argmin(np.abs(positives - positive_share * len(savings)))]
