"""Sensitivity, specificity and AUC of labelled slides, as metrics.json holds them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nodescout.cohorts.patients import GRADES
from nodescout.evaluation.labelled_slides import LabelledSlide
from nodescout.metrics.binary import auc, roc_curve
from nodescout.metrics.bootstrap import bootstrap_interval
from nodescout.metrics.proportions import exact_interval, threshold_for

GRADE_NOT_GIVEN = "not_given"
Slides = Sequence[LabelledSlide]


def slide_metrics(slides: Slides, sensitivity: float | None, seed: int) -> dict[str, Any]:
    """Slides with no grade are in no figure but `worst_case`, where each counts as a mistake."""
    graded = [slide for slide in slides if slide.called is not None]
    labels, scores = map(np.array, _labels_and_scores(graded))
    metrics, slide_auc = _rates(slides), auc(labels, scores)
    interval = bootstrap_interval(range(len(graded)), lambda draw: auc(labels[draw], scores[draw]), seed)
    metrics["intervals"]["slide_auc"] = interval and list(interval)
    roc = None
    if slide_auc is not None:
        false_positive_rate, found = roc_curve(labels, scores)
        roc = {"false_positive_rate": false_positive_rate.tolist(), "sensitivity": found.tolist()}
    return {
        "slides": len(slides),
        "graded_slides": len(graded),
        "slide_auc": slide_auc,
        **metrics,
        "at_sensitivity": None if sensitivity is None else _at_sensitivity(slides, sensitivity),
        "curves": {"roc": roc},
    }


def _rates(slides: Slides) -> dict[str, Any]:
    tumor = [slide for slide in slides if slide.label.has_tumor]
    groups = {
        "sensitivity": _agreement(tumor),
        "specificity": _agreement([slide for slide in slides if not slide.label.has_tumor]),
    }
    by_grade = {
        grade or GRADE_NOT_GIVEN: [slide for slide in tumor if slide.label.grade == grade]
        for grade in (*reversed(GRADES[1:]), None)
    }
    return {
        **{name: group["share"] for name, group in groups.items()},
        "intervals": {name: group["interval"] for name, group in groups.items()},
        "worst_case": {name: group["worst_case"] for name, group in groups.items()},
        "tumor": groups["sensitivity"],
        "normal": groups["specificity"],
        "by_grade": {grade: _agreement(own) for grade, own in by_grade.items() if own},
        "missed": [slide.label.name for slide in tumor if slide.called is False],
        "false_alarms": [slide.label.name for slide in slides if slide.called and not slide.label.has_tumor],
    }


def _agreement(slides: Slides) -> dict[str, Any]:
    """How many of these slides' calls agree with their labels."""
    graded = sum(slide.called is not None for slide in slides)
    right = sum(slide.called == slide.label.has_tumor for slide in slides)
    interval = exact_interval(right, graded)
    return {
        "right": right,
        "graded": graded,
        "ungraded": len(slides) - graded,
        "share": right / graded if graded else None,
        "interval": interval and list(interval),
        "worst_case": right / len(slides) if slides else None,
    }


def _at_sensitivity(slides: Slides, target: float) -> dict[str, Any]:
    return {
        "target": target,
        "detection": _operating_point(slides, target, lambda slide: slide.peak),
        "tumor_probability": _operating_point(slides, target, lambda slide: slide.probability),
    }


def _operating_point(
    slides: Slides, target: float, score_of: Callable[[LabelledSlide], float | None]
) -> dict[str, Any] | None:
    """The threshold on a score that reaches the target, and the rates if it made the calls."""
    scores: dict[bool, list[float]] = {True: [], False: []}
    for slide in slides:
        if slide.called is not None:
            if (score := score_of(slide)) is None:
                return None
            scores[slide.label.has_tumor].append(score)
    threshold = threshold_for(target, tumor=scores[True], normal=scores[False])
    if threshold is None:
        return None
    called_again = [
        slide if slide.called is None else replace(slide, called=(score_of(slide) or 0) > threshold)
        for slide in slides
    ]
    return {"threshold": threshold, **_rates(called_again)}


def _labels_and_scores(slides: Slides) -> tuple[list[bool], list[Any]]:
    return [slide.label.has_tumor for slide in slides], [slide.probability for slide in slides]
