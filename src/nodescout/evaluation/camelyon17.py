"""CAMELYON17's evaluation: how well predicted pN stages and slide grades agree with the reference.

A reference patient whose prediction is missing or `incomplete` is an error. metrics.json has:

- `kappa`, `intervals.kappa`: Quadratic kappa of the stages, and its 95% bootstrap interval
  over patients. Null when undefined, as when every stage is the same.
- `patients`, `patient_accuracy`, `patient_confusion`: A matrix has `labels`, and `counts` with a row for each
  reference value.
- `slides`, `slide_kappa`, `slide_accuracy`, `slide_confusion`: The same for grades, if both files list
  slides.
- `seen`, `seen_patients`: The same figures for patients with a slide that a model saw in training, whom the
  figures above leave out. This needs the slides' result folders beside the CSV.
- `left_out`: Predicted patients whom the reference does not list.
"""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nodescout.cohorts.patients import GRADES, INCOMPLETE, STAGES
from nodescout.cohorts.stages_table import StagesTable, read_stages
from nodescout.core.errors import require
from nodescout.core.files import METRICS, METRICS_FORMAT, PathLike, digest, write_json
from nodescout.evaluation.out_folder import check_out
from nodescout.evaluation.predictions import model_and_method
from nodescout.evaluation.slide_selection import short_list
from nodescout.metrics.bootstrap import bootstrap_interval
from nodescout.metrics.kappa import confusion_matrix, quadratic_kappa
from nodescout.reports.patient_tables import PATIENTS, SUBMISSION
from nodescout.reports.plots.confusion import plot_confusion
from nodescout.results.record import ResultRecord
from nodescout.results.saved_result import SUMMARY, folders_in, record_in
from nodescout.results.summary_file import read_summary
from nodescout.slides.names import slide_key, slide_name

log = logging.getLogger(__name__)


Pairs = Sequence[tuple[str, str]]  # reference, predicted


def evaluate_camelyon17(
    predictions: PathLike, reference: PathLike, out: PathLike | None = None, *, seed: int = 0
) -> dict[str, Any]:
    """Returns the content of metrics.json, and writes it to `out` with a picture of the confusion matrices.

    `predictions` is a submission CSV, or a folder that holds one. A metric that cannot be computed is None.
    Bad input raises before anything is written.
    """
    check_out(out)
    path = _submission(Path(predictions))
    predicted, truth = read_stages(path, allow_incomplete=True), read_stages(reference)
    require(truth.stages, f"{reference} gives no patient a stage. Add lines such as `patient_000.zip,pN0`.")
    _require_all(predicted, truth, path)

    records = _records_beside(path.parent, predicted)
    seen = sorted(
        {patient for patient, record in records if record.provenance.seen_in_training} & truth.stages.keys()
    )
    unknown = sorted(predicted.stages.keys() - truth.stages.keys())
    if seen:
        log.info("Scored apart, since a model saw one of their slides in training: %s", short_list(seen))
    if unknown:
        log.info("Left out, since the reference does not list them: %s", short_list(unknown))
    metrics = {
        "format": METRICS_FORMAT,
        **_metrics(truth.stages.keys() - set(seen), predicted, truth, seed),
        "seen": _metrics(set(seen), predicted, truth, seed) if seen else None,
        "seen_patients": seen,
        "left_out": dict.fromkeys(unknown, "not in the reference"),
        **model_and_method([record for _, record in records]),
    }
    if metrics["kappa"] is None:
        log.warning("Kappa is undefined: it needs unseen patients, and more than one stage among them.")
    if out is not None:
        groups = {"unseen ": metrics, "seen ": metrics["seen"]} if seen else {"": metrics}
        panels = [_panels(name, group) for name, group in groups.items() if group["patients"]]
        plot_confusion(Path(out) / "confusion.png", panels)
        write_json(Path(out) / METRICS, metrics)
    return metrics


def _submission(path: Path) -> Path:
    """Where detection could write no valid submission, its table of patients still has their stages."""
    if not path.is_dir():
        require(
            path.exists() or path.name != SUBMISSION or not path.with_name(PATIENTS).exists(),
            f"There is no {path}, since a patient is incomplete or pN3: see {PATIENTS} beside it. "
            f"To score the stages that there are, pass predictions={path.parent}.",
        )
        return path
    found = [path / name for name in (SUBMISSION, PATIENTS) if (path / name).is_file()]
    require(found, f"{path} holds no {SUBMISSION}. Run detection on a cohort of patients, or name a CSV.")
    return found[0]


def _require_all(predicted: StagesTable, truth: StagesTable, path: Path) -> None:
    """Refuses missing predictions, which could raise kappa. A file may give no slide grades at all."""
    graded = [slide for slide in truth.grades if predicted.grades and truth.patient_of[slide] in truth.stages]
    for names, given in ((list(truth.stages), predicted.stages), (graded, predicted.grades)):
        missing = [name for name in names if name not in given]
        require(
            not missing,
            f"{path} has no prediction for {short_list(missing)}. "
            "Add them, or take them out of the reference.",
        )
        incomplete = [name for name in names if given[name] == INCOMPLETE]
        require(
            not incomplete,
            f"{path} marks {short_list(incomplete)} as incomplete, and {PATIENTS} says why. "
            "Run detection on those slides again, or take them out of the reference.",
        )


def _records_beside(out: Path, predicted: StagesTable) -> list[tuple[str, ResultRecord]]:
    """The records of the submission's slides that `out` holds, each with its patient."""
    found = []
    for folder in folders_in(out):
        record = record_in(folder)
        stem = slide_name(Path(record.slide)) if record else ""  # the folder's name may have a hash added
        if patient := predicted.owner_of(slide_key(folder.name)) or predicted.owner_of(slide_key(stem)):
            record = record or read_summary(folder / SUMMARY)  # which refuses a damaged one
            if isinstance(record, ResultRecord):
                found.append((patient, record))
    return found


def _metrics(patients: set[str], predicted: StagesTable, truth: StagesTable, seed: int) -> dict[str, Any]:
    # Sorted, so that the order of the lines cannot move the interval.
    stages = [(truth.stages[patient], predicted.stages[patient]) for patient in sorted(patients)]
    grades = [
        (grade, predicted.grades[slide])
        for slide, grade in truth.grades.items()
        if predicted.grades and truth.patient_of[slide] in patients
    ]
    interval = bootstrap_interval(stages, lambda draw: _kappa(draw, STAGES), seed)
    return {
        "kappa": _kappa(stages, STAGES),
        "intervals": {"kappa": list(interval) if interval else None},
        "patients": len(stages),
        "measured_on": digest({patient: truth.stages[patient] for patient in patients}),
        "patient_accuracy": _accuracy(stages),
        "slides": len(grades),
        "slide_kappa": _kappa(grades, GRADES),
        "slide_accuracy": _accuracy(grades),
        "patient_confusion": _confusion(stages, STAGES),
        "slide_confusion": _confusion(grades, GRADES),
    }


def _kappa(pairs: Pairs, scale: Sequence[str]) -> float | None:
    kappa = quadratic_kappa(*_sides(pairs), scale)
    return None if math.isnan(kappa) else kappa


def _accuracy(pairs: Pairs) -> float | None:
    return sum(true == guess for true, guess in pairs) / len(pairs) if pairs else None


def _confusion(pairs: Pairs, scale: Sequence[str]) -> dict[str, Any]:
    return {"labels": list(scale), "counts": confusion_matrix(*_sides(pairs), scale).tolist()}


def _sides(pairs: Pairs) -> tuple[list[str], list[str]]:
    return [true for true, _ in pairs], [guess for _, guess in pairs]


def _panels(group: str, metrics: dict[str, Any]) -> dict[str, dict[str, Any]]:
    panels = {}
    for unit, kappa in (("patient", metrics["kappa"]), ("slide", metrics["slide_kappa"])):
        if count := metrics[f"{unit}s"]:
            score = "undefined" if kappa is None else f"{kappa:.3f}"
            panels[f"{count} {group}{unit}s: kappa {score}"] = metrics[f"{unit}_confusion"]
    return panels
