"""The public functions of detection: on one slide, or on a cohort."""

from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from nodescout.cohorts.slide_inputs import Cohort, find_cohort
from nodescout.core.errors import require
from nodescout.core.files import PathLike
from nodescout.core.job_parts import WHOLE, Part
from nodescout.detection.cohort_run import run_cohort
from nodescout.detection.detector import Detector
from nodescout.detection.result_folders import result_folders
from nodescout.detection.settings import DetectionSettings
from nodescout.models.saved import STARTER, Model, load_model
from nodescout.reports.notebook import ShownResult
from nodescout.reports.slide_reports import slide_reports
from nodescout.results.saved_result import record_in
from nodescout.results.slide_result import SlideResult
from nodescout.results.summary_file import to_summary
from nodescout.results.writing import write_result
from nodescout.slides.reader import Slide, open_slide


def detect(
    slide: Slide | PathLike,
    model: Model | PathLike | None = None,
    out: PathLike | None = None,
    settings: DetectionSettings | None = None,
    mpp: float | None = None,
) -> SlideResult:
    """Examine one slide, by default with the starter weights. With `out`, write the result files too.

    `mpp` replaces the resolution that the slide's file records.
    """
    require(
        mpp is None or not isinstance(slide, Slide), "This slide is open already. Pass mpp to open_slide."
    )
    detector = Detector(_loaded(model), settings or DetectionSettings())
    with nullcontext(slide) if isinstance(slide, Slide) else open_slide(slide, mpp) as opened:
        return ShownResult(**vars(_examine(opened, detector, out)))


def _loaded(model: Model | PathLike | None) -> Model:
    if isinstance(model, Model):
        return model
    return load_model(model) if model else _starter()


@cache
def _starter() -> Model:
    """Reading it takes as long as examining a small region, and programs call `detect` for each one."""
    return load_model(STARTER)


def _examine(slide: Slide, detector: Detector, out: PathLike | None) -> SlideResult:
    if not out:
        return detector(slide)
    (folder,) = result_folders(Path(out), [slide.path])
    earlier = record_in(folder)
    result = detector(slide, patient=earlier.patient if earlier else None)
    return write_result(folder, result, slide_reports(result, slide))


def detect_cohort(
    slides: PathLike | Cohort,
    model: Model | PathLike | None = None,
    out: PathLike = "results",
    settings: DetectionSettings | None = None,
    mpp: float | None = None,
    results: PathLike | None = None,
    part: Part = WHOLE,
) -> list[dict[str, Any]]:
    """Examine a slide, folder, glob or CSV, write the results, and return each slide's summary.json.

    Slides that `out` holds finished, from the same file, weights and settings, are skipped. One of several
    that cannot be read gets the status `failed`, and the others go on; a single file raises NodeScoutError.
    `results` is an earlier output folder, whose scores are reused where they would come out the same.
    """
    cohort = slides if isinstance(slides, Cohort) else find_cohort(slides, mpp)
    earlier = Path(results) if results else None
    detector = Detector(_loaded(model), settings or DetectionSettings(), earlier)
    return [to_summary(record) for record in run_cohort(cohort, detector, Path(out), part)]
