"""A CSV of slides and their annotations.

A tumour slide with no annotation gives no patches. A row with neither annotation nor label is a normal slide
only if other rows have annotations, no row is labelled normal, its name does not start with `tumo`, and no
outline file of its name lies beside it.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from nodescout.annotations.truth import OUTLINE_SUFFIXES
from nodescout.cohorts.camelyon16_errata import NOT_EXHAUSTIVE
from nodescout.cohorts.patients import GRADES, camelyon17_identity
from nodescout.cohorts.reference import is_tumor_label
from nodescout.cohorts.slide_table import choice, file_in, mpp_in, read_slide_table
from nodescout.cohorts.typed_names import refuse_lookalike_patients
from nodescout.core.errors import require
from nodescout.core.tables import Row
from nodescout.data.records import SPLIT_NAMES, TEST, SlideRecord, assign_splits
from nodescout.slides.names import slide_key

OPTIONAL_COLUMNS = "annotation", "label", "grade", "split", "exhaustive", "patient", "mpp"
YES_NO = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


@dataclass(frozen=True)
class SlideList:
    path: Path
    mpp: float | None = None  # for files that record none
    valid_share: float = 0.2
    folds: int | None = None  # for cross-validation, in place of `valid_share`
    fold: int | None = None
    test_site: str | None = None  # leave this site out, as the test split

    def records(self) -> list[SlideRecord]:
        optional = OPTIONAL_COLUMNS if self.test_site is None else (*OPTIONAL_COLUMNS, "site")
        table = read_slide_table(self.path, ("slide", "annotation"), optional)
        refuse_lookalike_patients(table.rows, in_any_case=True)
        table.log_columns(("slide", *optional))
        rows = table.rows
        # An empty cell means a normal slide, but a missing or misspelt column must not, nor a gap in labels.
        empty_is_normal = any(row["annotation"] for row in rows) and not any(
            (row["label"] and not is_tumor_label(row)) or row["grade"].lower() == "negative" for row in rows
        )
        records = [self._record(row, empty_is_normal) for row in rows]
        if self.test_site is not None:
            records = _leave_site_out(self.test_site, rows, records)
        return assign_splits(records, self.valid_share, self.folds, self.fold)

    def _record(self, row: Row, empty_is_normal: bool) -> SlideRecord:
        path = file_in(row, "slide")
        annotation = file_in(row, "annotation") if row["annotation"] else None
        grade = choice(row, "grade", {grade: grade for grade in GRADES})
        has_tumor = is_tumor_label(row) if row["label"] else None
        if grade:
            if has_tumor == (grade == "negative"):
                raise row.error(f"the label {row['label']!r} contradicts the grade {grade!r}.")
            has_tumor = grade != "negative"
        named_tumor = path.name.lower().startswith("tumo")
        if has_tumor is None and annotation is None:
            outlined = any(path.with_suffix(suffix).exists() for suffix in OUTLINE_SUFFIXES)
            if not empty_is_normal or named_tumor or outlined:
                raise row.error(
                    f"{path.name} has no annotation and no label. Give it an annotation, or the label normal."
                )
            has_tumor = False
        elif has_tumor is None and named_tumor:
            has_tumor = True  # so that an empty annotation is refused
        patient, _ = camelyon17_identity(path.name) or (None, None)
        exhaustive = choice(row, "exhaustive", YES_NO)
        return SlideRecord(
            path,
            has_tumor,
            annotation,
            choice(row, "split", SPLIT_NAMES),
            exhaustive=slide_key(path.name) not in NOT_EXHAUSTIVE if exhaustive is None else exhaustive,
            patient=row["patient"] or patient,
            grade=grade,
            mpp=mpp_in(row),
            default_mpp=self.mpp,
            listed_at=f"{row.path}, line {row.line}",
        )


def _leave_site_out(site: str, rows: list[Row], records: list[SlideRecord]) -> list[SlideRecord]:
    """The site's slides are the test split. Other test slides, and its patients' other slides, go unused."""
    for row in rows:
        if not row["site"]:
            raise row.error("the site is empty. data.test_site needs one for every slide.")
    is_there = [row["site"].casefold() == site.strip().casefold() for row in rows]
    sites = ", ".join(sorted({row["site"] for row in rows}))
    require(any(is_there), f"data.test_site must be one of {sites}.")
    pairs = list(zip(records, is_there, strict=True))
    unused = {record.owner for record, there in pairs if there or record.split == TEST}
    return [
        replace(record, split=TEST) if there else record
        for record, there in pairs
        if there or record.owner not in unused
    ]
