"""Checks a later stage on slides that it was not fitted on, and says whether it helped.

The slide filter is checked on a share of the patients, and the other stages in five folds by patient. A tie
is no improvement, and nor is a stage that had too few slides to check. Both figures are under `held_out/` in
metrics.json.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nodescout.core.files import digest
from nodescout.core.geometry import Array, Mask
from nodescout.data.records import SlideRecord
from nodescout.metrics.binary import f1_of_counts
from nodescout.models.saved import HeldOutCheck

log = logging.getLogger(__name__)

FOLDS = 5
METRIC_NAMES = {"pixel_f1": "pixel F1", "slide_auc": "slide AUC", "slide_kappa": "the kappa of slide grades"}


class PixelOutcome(NamedTuple):
    """How well one slide's tumour was called."""

    f1: float | None  # None on a benign slide
    is_wrong: bool  # all of its tumour was missed, or it is benign and something was called

    @classmethod
    def of(cls, normal: Array, tumor: Array, called: Mask) -> "PixelOutcome":
        """From the number of normal and of tumour cells in each part of a slide, and the parts called."""
        if not tumor.any():
            return cls(None, bool(normal[called].any()))
        f1 = f1_of_counts(normal, tumor, called)
        return cls(f1, f1 == 0)


def mean_f1(outcomes: Sequence[PixelOutcome]) -> float | None:
    """The mean over tumour slides, as evaluation gives it."""
    scores = [outcome.f1 for outcome in outcomes if outcome.f1 is not None]
    return float(np.mean(scores)) if scores else None


def wrong_slides(outcomes: Sequence[PixelOutcome]) -> int:
    return sum(outcome.is_wrong for outcome in outcomes)


def best_candidate(plain: Sequence[PixelOutcome], candidates: Sequence[Sequence[PixelOutcome]]) -> int:
    """The first candidate of highest F1, among those that get no more slides wrong than `plain` does."""

    def merit(index: int) -> tuple[bool, float]:
        return wrong_slides(candidates[index]) <= wrong_slides(plain), mean_f1(candidates[index]) or 0.0

    return max(range(len(candidates)), key=merit)


def pixel_check(without: Sequence[PixelOutcome], with_stage: Sequence[PixelOutcome]) -> HeldOutCheck:
    """F1 takes no notice of benign slides, and little of a small tumour, so wrong slides count too."""
    more_wrong = wrong_slides(with_stage) - wrong_slides(without)
    return HeldOutCheck("pixel_f1", len(without), mean_f1(without), mean_f1(with_stage), more_wrong)


def patient_folds(records: Sequence[SlideRecord], classes: Sequence[object]) -> Iterator[Mask]:
    """The slides to hold out in each turn. A patient's stay together, and each class is spread evenly."""
    class_of = {record.owner: str(each) for record, each in zip(records, classes, strict=True)}
    owners = sorted(class_of, key=lambda owner: (class_of[owner], digest(owner)))
    fold_of = {owner: place % FOLDS for place, owner in enumerate(owners)}
    folds = np.array([fold_of[record.owner] for record in records])
    return (folds == fold for fold in np.unique(folds))


def report_check(stage: str, check: HeldOutCheck) -> dict[str, float]:
    """Says whether the stage helped, and returns the same for `metrics.json`."""
    name, metrics = (
        stage.replace("_", " "),
        {"held_out/slides": check.slides, "held_out/helped": check.helped},
    )
    left_out = "Detection leaves it out, unless force_stages=true."
    if check.without is None or check.with_stage is None:
        log.warning("There are too few unseen slides of each kind to check the %s. %s", name, left_out)
        return dict(metrics)
    figures = (
        f"On {check.slides} held-out slide(s), the {name} takes {METRIC_NAMES[check.metric]} "
        f"from {check.without:.3f} to {check.with_stage:.3f}"
    )
    if check.more_wrong_slides > 0:
        figures += f", and gets {check.more_wrong_slides} more of them wholly wrong"
    if check.helped:
        log.info("%s. It helped, so detection uses it.", figures)
    else:
        log.warning("%s. It did not help. %s", figures, left_out)
    return metrics | {
        f"held_out/{check.metric}_without": check.without,
        f"held_out/{check.metric}": check.with_stage,
    }
