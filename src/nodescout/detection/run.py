"""Detection as users call it: on one slide, or on a cohort."""

import logging
from pathlib import Path
from typing import Any

from nodescout.detection.cohort import Cohort, find_cohort
from nodescout.detection.detector import Detector
from nodescout.detection.patients import patient_of, restage
from nodescout.detection.settings import DetectionSettings
from nodescout.errors import NodeScoutError
from nodescout.files import PathLike
from nodescout.findings.result import SlideResult
from nodescout.models.saved import Model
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
    results: PathLike | None = None,
) -> list[dict[str, Any]]:
    """Examine a slide, folder, glob or CSV, write the results, and return each slide's summary.

    One of several slides that cannot be read gets the status `failed`, and the others go on. A single
    file raises NodeScoutError instead. Where slides belong to patients, those are staged too.
    `results` is an earlier output folder, whose scores are reused where they would come out the same.
    """
    cohort = slides if isinstance(slides, Cohort) else find_cohort(slides, mpp)
    out = Path(out)
    detector = Detector(model, settings or DetectionSettings(), Path(results) if results else None)
    summaries = []
    for number, entry in enumerate(cohort.slides, start=1):
        folder = out / entry.path.stem
        patient = patient_of(entry, cohort, folder)
        try:
            with open_slide(entry.path, entry.mpp, default_mpp=cohort.default_mpp) as slide:
                summary = _detect(detector, slide, out, patient).summary
        except NodeScoutError as error:
            if cohort.is_one_file:
                raise
            summary = write_failure(folder, entry.path, str(error), patient)
        log.info("[%d/%d] %s: %s", number, len(cohort.slides), entry.path.name, _in_a_line(summary))
        summaries.append(summary)
    restage(out, cohort, summaries)
    return summaries


def _detect(
    detector: Detector, slide: Slide, out: Path | None, patient: dict[str, Any] | None = None
) -> SlideResult:
    if out:
        check_destination(out / slide.path.stem, slide.path)
    result = detector(slide)
    result.summary["patient"] = patient
    if out:
        write_result(out / slide.path.stem, result)
    return result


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
