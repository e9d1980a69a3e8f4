"""Keeping an output folder's patient tables true to all the results in it."""

from pathlib import Path
from typing import Any

from nodescout.detection.cohort import Cohort, CohortSlide
from nodescout.findings.staging import GradedSlide, stage_patients
from nodescout.reports.patients import PATIENTS, write_patients
from nodescout.reports.saved_result import SUMMARY, SavedResult, saved_results


def patient_of(slide: CohortSlide, cohort: Cohort, folder: Path) -> dict[str, Any] | None:
    """The summary's `patient`. A slide that is run again without its table keeps the one it had."""
    if not cohort.lists_patients and (folder / SUMMARY).exists():
        earlier = SavedResult(folder).summary.get("patient")
        if earlier and earlier["listed"]:
            return earlier
    return (
        {"name": slide.patient, "node": slide.node, "listed": cohort.lists_patients}
        if slide.patient
        else None
    )


def restage(out: Path, cohort: Cohort, summaries: list[dict[str, Any]]) -> None:
    """Stages this run's patients and those already in `out`, so that running part of a cohort loses none."""
    if not any(summary["patient"] for summary in summaries):
        return
    if cohort.is_one_file and not (out / PATIENTS).exists():
        return
    # A table gives all of its patients' slides, so earlier ones under the same names are someone else's.
    redefined = {slide.patient for slide in cohort.slides if cohort.lists_patients}
    known = {
        result.folder.name: result.summary
        for result in saved_results(out)
        if result.summary.get("patient") and result.summary["patient"]["name"] not in redefined
    }
    known |= {slide.path.stem: summary for slide, summary in zip(cohort.slides, summaries, strict=True)}

    slides, patients = [], []
    for listed in True, False:
        graded = [
            GradedSlide(name, who["name"], who["node"], summary["status"], summary["grade"])
            for name, summary in sorted(known.items())
            if (who := summary["patient"]) and who["listed"] == listed
        ]
        slides += graded
        patients += stage_patients(graded, expect_five_nodes=not listed)
    write_patients(out, slides, patients)
