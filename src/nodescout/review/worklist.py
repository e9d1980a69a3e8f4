"""The worklist's rows, as JSON values."""

from collections.abc import Sequence
from typing import Any

from nodescout.cohorts.patients import STAGES
from nodescout.cohorts.staging import PatientStage
from nodescout.reports import wording
from nodescout.reports.cohort_table import slide_rows
from nodescout.results.record import FailureRecord
from nodescout.review.patients import ReviewedPatient
from nodescout.review.results_folder import ListedSlide


def worklist(slides: Sequence[ListedSlide], patients: Sequence[ReviewedPatient]) -> dict[str, Any]:
    """Slides come in the order of the cohort's table: most suspicious first."""
    by_folder = {slide.folder.name: slide for slide in slides}
    rows = []
    for row in slide_rows({name: slide.record for name, slide in by_folder.items()}, ()):
        slide, record = by_folder[row.folder], row.record
        rows.append(
            _slide_in_brief(slide)
            | {
                "folder": row.folder,
                "patient": record.patient.name if record.patient else None,
                "model_grade": record.grade,
                "model_mm": row.largest_mm,
                "probability": record.tumor_probability,
                "reviewed_grade": slide.status.grade if slide.status else None,
                "reviewed_mm": slide.status.largest_mm if slide.status else None,
                "differs": slide.status is not None and slide.status.grade != record.grade,
                "fully_examined": wording.fully_examined(record),
                "remark": _remark(slide),
            }
        )
    return {"slides": rows, "patients": [*map(patient_row, patients)]}


def patient_row(patient: ReviewedPatient) -> dict[str, Any]:
    reviewed = patient.reviewed
    return {
        "name": patient.name,
        "model": _stage_in_words(patient.model),
        "model_rank": _rank(patient.model),
        "reviewed": _stage_in_words(reviewed) if reviewed else None,
        "reviewed_rank": _rank(reviewed) if reviewed else None,
        "nodes": len((reviewed or patient.model).node_grades),
        "positive_nodes": (reviewed or patient.model).positive_nodes,
        "problems": "; ".join((reviewed or patient.model).problems),
        "slides": [*map(_slide_in_brief, patient.slides)],
    }


def _slide_in_brief(slide: ListedSlide) -> dict[str, Any]:
    return {
        "id": slide.id,
        "name": wording.file_name(slide.record),
        "node": slide.record.patient.node if slide.record.patient else None,
        "state": slide.state,
        "opens": slide.problem is None,
        "model": wording.headline(slide.record),
        "reviewed": wording.headline(slide.reviewed) if slide.status else None,
    }


def _remark(slide: ListedSlide) -> str:
    if isinstance(slide.record, FailureRecord) or not wording.fully_examined(slide.record):
        return slide.problem or wording.shortfall(slide.record)
    return slide.problem or ""


def _stage_in_words(patient: PatientStage) -> str:
    if patient.stage:
        return patient.stage
    return "Incomplete" if patient.at_least in (None, STAGES[0]) else f"At least {patient.at_least}"


def _rank(patient: PatientStage) -> float:
    """An incomplete patient comes just above those whose stage theirs is at least."""
    return STAGES.index(patient.at_least or STAGES[0]) + (0 if patient.complete else 0.5)
