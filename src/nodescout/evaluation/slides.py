"""Scores results against slide labels alone, which is all that most laboratories have.

A slide is called when the model's grade is not `negative`. With another tool's tables, its score is its
highest probability, and it is called above 0.5. slides.csv has the disagreements first, and metrics.json has:

- `sensitivity`, `specificity`, `slide_auc`: Over the graded slides. The AUC is that of `tumor_probability`.
- `intervals`: 95%: exact (Clopper-Pearson) for the shares, and from 1,000 draws for the AUC, which has no
  width at an AUC of 1. They take slides as independent, so they are too narrow where patients have many.
- `tumor`, `normal`, `by_grade`: For each label: `right`, `graded`, `ungraded`, `share`, `interval` and
  `worst_case`.
- `worst_case`: Sensitivity and specificity if every slide with no grade is a mistake.
- `missed`, `false_alarms`, `other_grade`, `ungraded`: The slides that disagree, and those with no grade.
- `seen`, `seen_slides`, `left_out`: Slides that the model trained on, which are scored apart; results that
  the reference does not list.
- `at_sensitivity`: With `sensitivity=`: a `threshold` that reaches it with the fewest false alarms, and the
  figures above at that threshold.

`at_sensitivity.detection` is the `threshold=` to give detection. It comes from each heatmap's peak, so it is
null if an ensemble gave the grades, or for release 0.1's negative results. A lower threshold also widens
lesions, which can raise grades. `at_sensitivity.tumor_probability` is a cut-off on that column.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nodescout.cohorts.reference import read_slide_labels
from nodescout.core.errors import require
from nodescout.core.files import METRICS, METRICS_FORMAT, PathLike, digest, write_json
from nodescout.core.tables import write_table
from nodescout.evaluation.labelled_slides import LabelledSlide, labelled_slides
from nodescout.evaluation.out_folder import SLIDES, check_out
from nodescout.evaluation.predictions import model_and_method
from nodescout.evaluation.slide_metrics import slide_metrics
from nodescout.evaluation.slide_selection import short_list
from nodescout.reports.plots.curves import plot_roc

OUTCOMES = "missed", "false alarm", "no grade", "other grade", "agrees"  # in the order of slides.csv


def evaluate_slides(
    predictions: PathLike,
    reference: PathLike,
    out: PathLike | None = None,
    *,
    sensitivity: float | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Returns the content of metrics.json, and writes it to `out` with a table of slides and a ROC curve.

    With `sensitivity`, it also finds the threshold that reaches it. Bad input raises before anything is
    written.
    """
    require(
        sensitivity is None or 0 < sensitivity <= 1,
        f"sensitivity={sensitivity} is not a share above 0 and up to 1. For 95%, pass sensitivity=0.95.",
    )
    check_out(out, writes_slides=True)
    require(
        out is None or Path(reference).resolve() != Path(out, SLIDES).resolve(),
        f"{reference} would be replaced. Pass another out=.",
    )
    slides, unlabelled = labelled_slides(Path(predictions), read_slide_labels(reference))
    require(
        any(slide.record or slide.called is not None for slide in slides),
        f"{predictions} has none of the slides in {reference}, such as {slides[0].label.name}. "
        f"It holds {short_list(unlabelled)}.",
    )
    seen = [slide for slide in slides if _was_seen(slide)]
    unseen = [slide for slide in slides if not _was_seen(slide)]
    metrics = {
        "format": METRICS_FORMAT,
        **slide_metrics(unseen, sensitivity, seed),
        **_measured_on(unseen),
        "seen": slide_metrics(seen, None, seed) | _measured_on(seen) if seen else None,
        "seen_slides": [slide.label.name for slide in seen],
        "ungraded": {slide.label.name: slide.why_ungraded for slide in slides if slide.called is None},
        "other_grade": [slide.label.name for slide in slides if _outcome(slide) == "other grade"],
        "left_out": dict.fromkeys(unlabelled, "not in the reference"),
        **model_and_method([slide.result for slide in slides if slide.result]),
    }
    if out is not None:
        _write(Path(out), metrics, slides)
    return metrics


def _measured_on(slides: Sequence[LabelledSlide]) -> dict[str, str]:
    """A hash of the graded slides and their labels, by which `task=compare` tells sets of data apart."""
    graded = [
        (slide.result.fingerprint if slide.result else slide.label.name.casefold(), slide.label.has_tumor)
        for slide in slides
        if slide.called is not None
    ]
    return {"measured_on": digest(sorted(graded))}


def _was_seen(slide: LabelledSlide) -> bool:
    return slide.result is not None and slide.result.provenance.seen_in_training


def _outcome(slide: LabelledSlide) -> str:
    if slide.called is None:
        return "no grade"
    if slide.called != slide.label.has_tumor:
        return "false alarm" if slide.called else "missed"
    if slide.record and slide.label.grade and slide.record.grade != slide.label.grade:
        return "other grade"
    return "agrees"


def _write(out: Path, metrics: dict[str, Any], slides: Sequence[LabelledSlide]) -> None:
    rows = [_row(slide) for slide in sorted(slides, key=lambda slide: OUTCOMES.index(_outcome(slide)))]
    write_table(out / SLIDES, list(rows[0]), (row.values() for row in rows))
    groups = {"Unseen slides" if metrics["seen"] else "Graded slides": metrics}
    if metrics["seen"]:
        groups["Seen in training"] = metrics["seen"]
    caveat = "\n(the S3VM saw test features)" if metrics["saw_test_features"] else ""
    curves = {
        f"{name}: AUC {group['slide_auc']:.3f}{caveat}": (roc["false_positive_rate"], roc["sensitivity"])
        for name, group in groups.items()
        if (roc := group["curves"]["roc"])
    }
    plot_roc(out / "roc.png", curves)
    write_json(out / METRICS, metrics)


def _row(slide: LabelledSlide) -> dict[str, object]:
    graded = slide.result if slide.called is not None else None
    return {
        "slide": slide.label.name,
        "label": (slide.label.grade or "tumor") if slide.label.has_tumor else "normal",
        "tumor_probability": slide.probability,
        "grade": graded.grade if graded else None,
        "lesions": len(graded.lesions) if graded else None,
        "outcome": _outcome(slide),
        "peak_probability": slide.peak,
        "examined_fraction": slide.result.examined_fraction if slide.result else None,
        "seen_in_training": _was_seen(slide),
        "why_no_grade": slide.why_ungraded,
    }
