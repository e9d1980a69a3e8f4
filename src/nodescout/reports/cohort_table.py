"""cohort.csv: one row for each slide, most suspicious first. A new column goes in `COLUMNS`.

The order is macro, micro, ITC, no grade, negative; then by probability and by size. An unknown value is
empty, never 0. Most columns are summary.json's keys. Of the others, `largest_lesion_at_least` says that the
lesion is cut off, `scan_again` gives the causes of unread tissue that could hide a deposit, and
`patient_stage` may be `incomplete`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nodescout.cohorts.patients import INCOMPLETE
from nodescout.cohorts.staging import PatientStage
from nodescout.core.tables import write_table
from nodescout.reports import wording
from nodescout.results.record import Record, ResultRecord

COHORT = "cohort.csv"
# What has no grade may hide anything, so it comes before what was found clear.
SLIDE_ORDER = ("macro", "micro", "itc", None, "negative")


@dataclass(frozen=True)
class SlideRow:
    """One slide in the cohort's table and on its index page."""

    folder: str
    record: Record
    patient_stage: str | None

    @property
    def examined(self) -> ResultRecord | None:
        """The record, unless the slide failed."""
        return self.record if isinstance(self.record, ResultRecord) else None

    @property
    def graded(self) -> ResultRecord | None:
        """The record, if it has a grade. Without one, a count of 0 would read as a negative result."""
        return self.examined if self.record.grade else None

    @property
    def largest_mm(self) -> float | None:
        return self.examined.lesions[0].diameter_mm if self.examined and self.examined.lesions else None

    @property
    def largest_is_cut(self) -> bool | None:
        return self.examined.lesions[0].at_least if self.examined and self.examined.lesions else None

    @property
    def causes_to_scan_again(self) -> list[str]:
        return wording.causes_to_scan_again(self.record)


COLUMNS: dict[str, Callable[[SlideRow], object]] = {
    "slide": lambda row: wording.file_name(row.record),
    "status": lambda row: row.record.status,
    "grade": lambda row: row.record.grade,
    "tumor_probability": lambda row: row.record.tumor_probability,
    "largest_lesion_mm": lambda row: row.largest_mm,
    "lesions": lambda row: len(row.graded.lesions) if row.graded else None,
    "tumor_mm2": lambda row: row.graded.tumor_mm2 if row.graded else None,
    "tissue_mm2": lambda row: row.examined.tissue_mm2 if row.examined else None,
    "unread_mm2": lambda row: row.examined.unread_mm2 if row.examined else None,
    "examined_fraction": lambda row: row.examined.examined_fraction if row.examined else None,
    "patient": lambda row: row.record.patient.name if row.record.patient else None,
    "node": lambda row: row.record.patient.node if row.record.patient else None,
    "patient_stage": lambda row: row.patient_stage,
    "folder": lambda row: row.folder,
    "notes": lambda row: " ".join([wording.shortfall(row.record), *wording.notes(row.record)]).strip(),
    "largest_lesion_at_least": lambda row: row.largest_is_cut,
    "scan_again": lambda row: " ".join(row.causes_to_scan_again),
}


def write_cohort_table(path: Path, records: Mapping[str, Record], patients: Sequence[PatientStage]) -> None:
    rows = ([cell(row) for cell in COLUMNS.values()] for row in slide_rows(records, patients))
    write_table(path, list(COLUMNS), rows)


def slide_rows(records: Mapping[str, Record], patients: Sequence[PatientStage]) -> list[SlideRow]:
    """The slides, most suspicious first. The keys of `records` are the names of their result folders."""
    stages = {patient.patient: patient.stage or INCOMPLETE for patient in patients}
    rows = [
        SlideRow(folder, record, stages.get(record.patient.name) if record.patient else None)
        for folder, record in records.items()
    ]
    return sorted(rows, key=_rank)


def _rank(row: SlideRow) -> tuple[int, float, float, str]:
    probability = 1 if row.record.tumor_probability is None else row.record.tumor_probability
    return SLIDE_ORDER.index(row.record.grade), -probability, -(row.largest_mm or 0), row.folder
