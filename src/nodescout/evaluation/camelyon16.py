"""CAMELYON16's evaluation: FROC, slide AUC and pixel metrics of a folder of predictions.

It opens no slide. Cells less than 37.5 um from tumour are kept, holes are filled, and what is 8-connected is
one lesion. One whose moment ellipse is under 275 um long is ITC, and hits on it count for nothing. A lesion
keeps its highest probability, and further hits on it cost nothing. Every other point is a false positive.

A missing or `failed` prediction is an error. A `no_tissue` slide scores 0 and misses all its lesions, and a
`partial` one is scored as it stands. Another tool's tables give no pixel metrics. With them, masks must be at
level 0, and QuPath's outlines are taken to count from the frame.

The errata leave out test_049 (withdrawn) and normal_086 (reissued as tumor_111), and count test_114 for the
slide AUC only. The 20 training slides that are not exhaustively annotated give lesions, but no false
positives or pixel metrics.

In metrics.json, a figure that cannot be computed is null:

- `froc`, `froc_mode`: Mean sensitivity at 1/4, 1/2, 1, 2, 4 and 8 false positives a slide, and the mode that
  gave it.
- `froc_stepped`: The same curve, read at its first point at or above each rate.
- `slide_auc`: Area under the slides' ROC curve.
- `pixel_f1`, `pixel_auc`, each with `_sd`: Mean and sample SD over tumour slides. They cover tissue and
  annotated tumour only, since glass would inflate them. F1 is at 0.5.
- `points`, `points_sd`: Points scored per slide.
- `intervals`: 95% percentile intervals from 1,000 draws of the slides.
- `slides`, `tumor_slides`, `lesions`, `lesions_found`: Counts. `lesions_found` is at any probability.
- `sensitivity`, `by_size`, `curves`: Sensitivity at each rate; the same by the lesion's major axis; the
  plotted curves.
- `seen`: All of the above for slides that the model trained on. The top-level figures leave those out.
- `left_out`, `notes`: Slides left out of some or all figures, with the reason; slides scored on special
  terms. Both are logged too.
- `weights`: The model, as detection recorded it. Null if there were several.
"""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nodescout.annotations.truth import MASK_SUFFIXES, annotation_hash
from nodescout.core.errors import require
from nodescout.core.files import METRICS, METRICS_FORMAT, PathLike, digest, write_json
from nodescout.core.geometry import MPP_40X
from nodescout.core.progress import progress
from nodescout.core.tables import write_table
from nodescout.evaluation.out_folder import SLIDES, check_out
from nodescout.evaluation.predictions import model_and_method
from nodescout.evaluation.scores import metrics_of
from nodescout.evaluation.script_tables import write_script_tables
from nodescout.evaluation.slide_score import SlideScore, score_slide
from nodescout.evaluation.slide_selection import SlideSelection, select_slides, short_list
from nodescout.metrics.froc import RATES
from nodescout.metrics.froc_modes import MODES, OWN
from nodescout.reports.plots.curves import plot_froc, plot_roc
from nodescout.slides.reader import check_mpp

log = logging.getLogger(__name__)


def evaluate_camelyon16(
    predictions: PathLike,
    annotations: PathLike,
    reference: PathLike | None = None,
    out: PathLike | None = None,
    *,
    mpp: float = MPP_40X,
    errata: bool = True,
    subset: str | None = None,
    seed: int = 0,
    froc_mode: str = OWN.name,
) -> dict[str, Any]:
    """Returns the content of metrics.json, and writes it to `out` with a table of slides and two plots.

    `mpp` serves for plain `<slide>.csv` predictions. `subset` keeps the slides whose name starts with it.
    `errata` applies CAMELYON16's corrections by slide name. `froc_mode` may name one of the organisers'
    scripts: `out` then gets the detections in its format too. Bad input raises before anything is written.
    """
    check_mpp(mpp)
    require(froc_mode in MODES, f"froc_mode={froc_mode} is not one of {', '.join(MODES)}.")
    mode = MODES[froc_mode]
    check_out(out, writes_slides=True)
    selection = select_slides(
        Path(predictions), Path(annotations), Path(reference) if reference else None, subset, errata, mode
    )
    scores = []
    with progress("Scoring slides", len(selection.entries)) as advance:
        for entry in selection.entries:
            scores.append(score_slide(entry, mpp, mode))
            advance(1)

    seen = [score for score in scores if score.seen_in_training]
    metrics = {
        "format": METRICS_FORMAT,
        **metrics_of([score for score in scores if not score.seen_in_training], seed, mode),
        **_measured_on(selection, scores, False),
        "seen": metrics_of(seen, seed, mode) | _measured_on(selection, scores, True) if seen else None,
        "left_out": selection.left_out,
        "notes": _notes(selection),
        **model_and_method(
            [entry.prediction.record for entry in selection.entries if entry.prediction.record]
        ),
    }
    _log_by_reason({slide: f"Left out of {why}" for slide, why in selection.left_out.items()})
    for note, slides in metrics["notes"].items():
        log.info("%s: %s", note, short_list(slides))
    if out is not None:
        if mode.is_script:
            write_script_tables(Path(out), scores, mode)
        _write(Path(out), metrics, scores, selection.left_out)
    return metrics


def _measured_on(selection: SlideSelection, scores: Sequence[SlideScore], seen: bool) -> dict[str, str]:
    """A hash of the slides and their truth, by which `task=compare` tells sets of data apart."""
    slides = [
        (
            entry.prediction.record.fingerprint if entry.prediction.record else entry.slide.casefold(),
            annotation_hash(entry.annotation) if entry.annotation else None,
            (score.has_tumor, entry.exhaustive),
        )
        for entry, score in zip(selection.entries, scores, strict=True)
        if bool(score.seen_in_training) == seen
    ]
    return {"measured_on": digest(sorted(slides, key=str))}


def _notes(selection: SlideSelection) -> dict[str, list[str]]:
    """Slides that were scored, but on terms that the reader should know."""
    notes: dict[str, list[str]] = {}
    for entry in selection.entries:
        record = entry.prediction.record
        is_mask = entry.annotation and entry.annotation.suffix.lower() in MASK_SUFFIXES
        applies = {
            "Counted as normal for want of an annotation": entry.has_tumor is None and not entry.annotation,
            "Seen in training, so scored apart": record and record.provenance.seen_in_training,
            "No tissue found, so any lesion is missed": record and record.status == "no_tissue",
            "Only partly read": record and record.status == "partial",
            "Mask taken to be at level 0, as the slide's size is unknown": is_mask and not record,
        }
        for note, is_true in applies.items():
            if is_true:
                notes.setdefault(note, []).append(entry.slide)
    return notes


def _log_by_reason(reasons: Mapping[str, str]) -> None:
    for reason in dict.fromkeys(reasons.values()):
        log.info("%s (%s)", reason, short_list([slide for slide in reasons if reasons[slide] == reason]))


def _write(
    out: Path, metrics: dict[str, Any], scores: Sequence[SlideScore], left_out: Mapping[str, str]
) -> None:
    rows = [_row(score, left_out.get(score.slide)) for score in scores]
    write_table(out / SLIDES, list(rows[0]), (row.values() for row in rows))
    groups = (
        {"Unseen slides": metrics, "Seen in training": metrics["seen"]}
        if metrics["seen"]
        else {"All slides": metrics}
    )
    froc, roc = {}, {}
    caveat = "\n(the S3VM saw test features)" if metrics["saw_test_features"] else ""
    for name, group in groups.items():
        if curve := group["curves"]["froc"]:
            label = f"{name}: FROC {group['froc']:.3f}\nby {MODES[group['froc_mode']].title}"
            froc[label] = curve["false_positives"], curve["sensitivity"]
        if curve := group["curves"]["roc"]:
            roc[f"{name}: AUC {group['slide_auc']:.3f}{caveat}"] = (
                curve["false_positive_rate"],
                curve["sensitivity"],
            )
    plot_froc(out / "froc.png", froc, RATES)
    plot_roc(out / "roc.png", roc)
    write_json(out / METRICS, metrics)


def _row(score: SlideScore, left_out: str | None) -> dict[str, object]:
    match = score.match
    return {
        "slide": score.slide,
        "label": "tumor" if score.has_tumor else "normal",
        "tumor_probability": score.probability,
        "grade": score.grade,
        "lesions": len(match.hits) if match else None,
        "lesions_found": np.count_nonzero(match.hits) if match else None,
        "false_positives": len(match.false_positives)
        if match and match.false_positives is not None
        else None,
        "pixel_f1": score.pixel_f1,
        "pixel_auc": score.pixel_auc,
        "points": score.points,
        "status": score.status,
        "seen_in_training": score.seen_in_training,
        "left_out_of": left_out,
    }
