"""Fitting the slide-level stages: the probability classifier and the grade ensemble."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from nodescout.data.records import TEST, SlideRecord
from nodescout.detection.interpreter import Interpreter, Reading
from nodescout.errors import require
from nodescout.findings.ensemble import EnsembleSettings
from nodescout.findings.lesions import grade_of_outlines
from nodescout.findings.slide_fitting import SlideClassifierSettings
from nodescout.findings.slide_probability import slide_features
from nodescout.geometry import Array
from nodescout.metrics.binary import auc
from nodescout.models.saved import CLASSIFIER, ENSEMBLE, FILTER, Model, Stage
from nodescout.reports.saved_result import SavedResult
from nodescout.training.stage_data import Scanned, StageData

log = logging.getLogger(__name__)


def fit_slide_classifier(
    settings: SlideClassifierSettings, data: StageData, seed: int
) -> tuple[Model, dict[str, float]]:
    interpreter = _without(CLASSIFIER, data)

    def features(scanned: Scanned) -> Array:
        return np.array([slide_features(_read(interpreter, result).evidence) for _, result in scanned])

    scanned = data.scanned(data.for_fitting())
    table = features(scanned)
    labels = [record.has_tumor or not record.truth(result).is_empty for record, result in scanned]
    # The S3VM is transductive: it sees the test slides' features, though never their labels.
    tests = data.scanned(
        [record for record in data.records if record.split == TEST and settings.kind == "s3vm"]
    )
    classifier = settings.fit(table, labels, features(tests) if tests else None, seed)
    metrics = {"slides": len(scanned), "train/slide_auc": auc(labels, classifier(table)) or 0.0}
    return _with_stage(CLASSIFIER, interpreter, scanned, classifier.to_dict()), metrics


def fit_grade_ensemble(
    settings: EnsembleSettings, data: StageData, seed: int
) -> tuple[Model, dict[str, float]]:
    interpreter, records = _without(ENSEMBLE, data), data.for_fitting()
    for record in records:
        require(
            record.grade or record.is_outlined,
            f"{record.path} has neither a grade nor an annotation. Give it one.",
        )
    # Outlines that leave some tumour out would give too low a grade.
    scanned = data.scanned([record for record in records if record.grade or record.exhaustive])
    require(scanned, "No slide has both tissue and a known grade. Add a grade column.")
    features = [
        interpreter.grade_features(each.grid, _read(interpreter, each).heatmap) for _, each in scanned
    ]
    grades = [_grade(record, result) for record, result in scanned]
    patients = [record.owner for record, _ in scanned]
    ensemble = settings.fit(np.array(features), grades, patients, seed)
    metrics = {"slides": len(scanned), "selected_on_kappa": ensemble.selected_on_kappa}
    return _with_stage(
        ENSEMBLE, interpreter, scanned, ensemble.to_dict() | {"grades_seen": sorted(set(grades))}
    ), metrics


def _read(interpreter: Interpreter, result: SavedResult) -> Reading:
    return interpreter.read(result.grid, result.tissue(), result.samples())


def _grade(record: SlideRecord, result: SavedResult) -> str:
    return record.grade or grade_of_outlines(record.truth(result), result.grid.mpp)


def _without(name: str, data: StageData) -> Interpreter:
    stages = {other: stage for other, stage in data.model.stages.items() if other != name}
    interpreter = data.interpreter(stages)
    if FILTER in interpreter.stages and any(
        r.fingerprint in stages[FILTER].fitted_on for r in data.for_fitting()
    ):
        log.warning(
            "The slide filter was fitted on these slides too, so its scores on them are a little too good."
        )
    return interpreter


def _with_stage(name: str, interpreter: Interpreter, scanned: Scanned, state: dict[str, Any]) -> Model:
    stage = Stage(
        interpreter.conditions(name), {record.fingerprint: record.name for record, _ in scanned}, state
    )
    return replace(interpreter.model, stages=interpreter.model.stages | {name: stage})
