"""Keeping an output folder's tables and index true to all the results in it."""

from pathlib import Path
from typing import Any

from nodescout.detection.cohort import Cohort, CohortSlide
from nodescout.errors import require
from nodescout.findings.staging import GradedSlide, stage_patients
from nodescout.publishing import publishing
from nodescout.reports.cohort_page import COHORT, write_cohort_pages
from nodescout.reports.patients import PATIENTS, SUBMISSION, write_patients
from nodescout.reports.saved_result import SUMMARY, summary_in

TABLES = PATIENTS, SUBMISSION, COHORT


def check_out(out: Path, cohort: Cohort) -> None:
    """Before any work."""
    require(not out.is_file(), f"{out} is a file. Pass out= a folder.")
    require(
        not cohort.table or cohort.table.resolve() not in [(out / name).resolve() for name in TABLES],
        f"{cohort.table} is where a table of results goes. Rename it, or pass another out=.",
    )


def patient_of(slide: CohortSlide, cohort: Cohort, folder: Path) -> dict[str, Any] | None:
    """The summary's `patient`. A slide that is run again without its table keeps the one it had."""
    earlier = (summary_in(folder) or {}).get("patient")
    if earlier and earlier["listed"] and not cohort.lists_patients:
        return earlier
    return (
        {"name": slide.patient, "node": slide.node, "listed": cohort.lists_patients}
        if slide.patient
        else None
    )


def write_tables(out: Path, cohort: Cohort, folders: list[Path]) -> None:
    """Of this run's results and those already in `out`, so that running part of a cohort loses none."""
    with publishing(out, out, prune=True) as draft:
        found = ((path.parent.name, summary_in(path.parent)) for path in sorted(out.glob(f"[!.]*/{SUMMARY}")))
        summaries = {name: summary for name, summary in found if summary}
        # A table gives all of its patients' slides, so earlier ones under the same names are someone else's.
        redefined = {slide.patient for slide in cohort.slides if cohort.lists_patients}
        current = {folder.name for folder in folders}
        staged = [
            (summary, who)
            for name, summary in summaries.items()
            if (who := summary.get("patient")) and (name in current or who["name"] not in redefined)
        ]
        slides, patients = [], []
        for listed in (True, False) if (out / PATIENTS).exists() or not cohort.is_one_file else ():
            graded = [
                GradedSlide(Path(each["slide"]).stem, who["name"], who["node"], each["status"], each["grade"])
                for each, who in staged
                if who["listed"] == listed
            ]
            slides += graded
            patients += stage_patients(graded, expect_five_nodes=not listed)
        if patients:
            write_patients(draft, slides, patients)
        write_cohort_pages(draft, summaries, patients)
