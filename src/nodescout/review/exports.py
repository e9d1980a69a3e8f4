"""Files to take away, which give the model's answer and the reviewed one side by side."""

from collections.abc import Sequence
from pathlib import Path

from nodescout.annotations.formats.qupath import TUMOR_CLASS, QuPathClass, feature_collection, features_on
from nodescout.cohorts.patients import INCOMPLETE
from nodescout.core.tables import write_table
from nodescout.reports import wording
from nodescout.results.record import ResultRecord
from nodescout.results.review_file import Verdict, to_shape
from nodescout.review.findings import findings_of
from nodescout.review.patients import ReviewedPatient
from nodescout.review.results_folder import ListedSlide, SlideReview
from nodescout.slides.scenes import Scene

# A column's name, and the field of the review's status that it holds.
REVIEW_COLUMNS = {
    "confirmed_lesions": "confirmed",
    "rejected_lesions": "rejected",
    "undecided_lesions": "undecided",
    "drawn_lesions": "drawn",
    "reviewed_size_is_at_least": "at_least",
    **{name: name for name in ("nodes", "positive_nodes", "examined_by_eye", "signed_by", "signed_at")},
}
VERDICT_CLASSES: dict[Verdict | None, QuPathClass] = {
    "confirmed": TUMOR_CLASS,
    "rejected": {"name": "Rejected", "color": [128, 128, 128]},
    None: {"name": "Undecided", "color": [0, 200, 200]},
}


def write_slide_table(path: Path, slides: Sequence[ListedSlide]) -> None:
    header = (
        *("slide", "patient", "node", "review", "model_grade", "reviewed_grade"),
        *("model_largest_mm", "reviewed_largest_mm", *REVIEW_COLUMNS, "comments", "notes", "folder"),
    )
    rows = []
    for slide in slides:
        record, status, patient = slide.record, slide.status, slide.record.patient
        lesions = record.lesions if isinstance(record, ResultRecord) else ()
        rows.append(
            (
                wording.file_name(record),
                *((patient.name, patient.node) if patient else (None, None)),
                slide.state,
                record.grade,
                status.grade if status else None,
                lesions[0].diameter_mm if lesions else None,
                status.largest_mm if status else None,
                *(getattr(status, field) if status else None for field in REVIEW_COLUMNS.values()),
                "\n".join(status.comments) if status else None,
                wording.shortfall(record if slide.failed else slide.reviewed),
                slide.folder.name,
            )
        )
    write_table(path, header, rows)


def write_patient_table(path: Path, patients: Sequence[ReviewedPatient]) -> None:
    compared = ("stage", "at_least", "nodes", "positive_nodes")
    header = (
        "patient",
        "slides",
        "signed_off",
        *(f"{by}_{name}" for name in compared for by in ("model", "reviewed")),
    )
    rows = []
    for patient in patients:
        model, reviewed = (
            (one.stage or INCOMPLETE, one.at_least, len(one.node_grades), one.positive_nodes)
            if one
            else [None] * 4
            for one in (patient.model, patient.reviewed)
        )
        signed_off = sum(slide.state == "signed_off" for slide in patient.slides)
        side_by_side = [cell for pair in zip(model, reviewed, strict=True) for cell in pair]
        problems = "; ".join((patient.reviewed or patient.model).problems)
        rows.append((patient.name, len(patient.slides), signed_off, *side_by_side, problems))
    write_table(path, (*header, "problems"), rows)


def reviewed_outlines(review: SlideReview, viewer_images: Sequence[Scene]) -> str:
    """GeoJSON for QuPath. Only what the reviewer confirmed or drew has the class Tumor."""
    outlines, measurements, classes = {}, {}, {}
    for finding in findings_of(review):
        if finding.kind == "place" and finding.verdict == "confirmed":
            continue  # the tumour in it has its own outline
        values = {
            "Model diameter mm": finding.diameter_mm if finding.kind == "lesion" else None,
            "Peak probability": finding.probability,
        }
        if finding.deposit is not None:
            values["Reviewed diameter mm"] = review.outcome.deposits[finding.deposit].diameter_mm
        name = f"{finding.kind.title()} {finding.label}"
        outlines[name], classes[name] = to_shape(finding.outline), VERDICT_CLASSES[finding.verdict]
        measurements[name] = {key: value for key, value in values.items() if value is not None}
    image = next(iter(viewer_images), None)
    return feature_collection(features_on(image, outlines, measurements, classes=classes))
