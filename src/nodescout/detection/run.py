"""Detection as users call it: on one slide, or on a cohort."""

import logging
from pathlib import Path
from typing import Any

from nodescout.detection.cohort import Cohort, CohortSlide, find_cohort
from nodescout.detection.detector import Detector
from nodescout.detection.settings import DetectionSettings
from nodescout.errors import NodeScoutError
from nodescout.files import PathLike
from nodescout.findings.result import SlideResult
from nodescout.findings.staging import GradedSlide, stage_patients
from nodescout.models.saved import Model
from nodescout.reports.patients import write_patients
from nodescout.reports.result_files import check_destination, write_failure, write_result
from nodescout.slides.reader import Slide, open_slide

log = logging.getLogger(__name__)


def detect(
    slide: Slide, model: Model, out: PathLike | None = None, settings: DetectionSettings | None = None
) -> SlideResult:
    """Examine one open slide. With `out`, also write the result files to `out/<slide stem>/`."""
    return _detect(Detector(model, settings or DetectionSettings()), slide, Path(out) if out else None)


def detect_cohort(
    slides: PathLike | Cohort,
    model: Model,
    out: PathLike,
    settings: DetectionSettings | None = None,
    mpp: float | None = None,
) -> list[dict[str, Any]]:
    """Examine a slide, folder, glob or CSV, write the results, and return each slide's summary.

    One of several slides that cannot be read gets the status `failed`, and the others go on. A single
    file raises NodeScoutError instead. Where slides belong to patients, those are staged too.
    """
    cohort = slides if isinstance(slides, Cohort) else find_cohort(slides, mpp)
    detector, out = Detector(model, settings or DetectionSettings()), Path(out)
    summaries = []
    for number, entry in enumerate(cohort.slides, start=1):
        try:
            with open_slide(entry.path, entry.mpp) as slide:
                summary = _detect(detector, slide, out).summary
        except NodeScoutError as error:
            if cohort.is_one_file:
                raise
            summary = write_failure(out / entry.path.stem, entry.path, str(error))
        log.info("[%d/%d] %s: %s", number, len(cohort.slides), entry.path.name, _in_a_line(summary))
        summaries.append(summary)
    graded = [
        _graded(entry, summary)
        for entry, summary in zip(cohort.slides, summaries, strict=True)
        if entry.patient
    ]
    if graded and not cohort.is_one_file:
        write_patients(out, graded, stage_patients(graded, expect_five_nodes=not cohort.lists_patients))
    return summaries


def _detect(detector: Detector, slide: Slide, out: Path | None) -> SlideResult:
    if out is None:
        return detector(slide)
    check_destination(out / slide.path.stem, slide.path)
    result = detector(slide)
    write_result(out / slide.path.stem, result)
    return result


def _graded(entry: CohortSlide, summary: dict[str, Any]) -> GradedSlide:
    return GradedSlide(entry.path.name, str(entry.patient), entry.node, summary["status"], summary["grade"])


def _in_a_line(summary: dict[str, Any]) -> str:
    if summary["status"] != "ok":
        return f"{summary['status']}. {summary.get('error', 'Nothing was examined.')}"
    largest = "".join(
        f", largest deposit {lesion['diameter_mm']:.2f} mm" for lesion in summary["lesions"][:1]
    )
    return (
        f"{summary['grade']}{largest} ({summary['points']} points, {summary['examined_fraction']:.0%} of "
        f"the tissue examined, {sum(summary['seconds'].values()):.1f} s). {' '.join(summary['notes'])}"
    ).strip()
