"""A CSV of slides and their annotations."""

from dataclasses import dataclass
from pathlib import Path

from nodescout.data.records import SPLIT_NAMES, SlideRecord, assign_splits
from nodescout.findings.grades import GRADES
from nodescout.slides.slide_table import choice, file_in, mpp_in, read_slide_table
from nodescout.tables import Row

YES_NO = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
LABELS = {"tumor": True, "tumour": True, "positive": True, "normal": False, "negative": False} | YES_NO


@dataclass(frozen=True)
class SlideList:
    path: Path
    mpp: float | None = None  # for rows that give none
    valid_share: float = 0.2

    def records(self) -> list[SlideRecord]:
        rows = read_slide_table(self.path, headerless=("slide", "annotation"))
        annotated = any(row["annotation"] for row in rows)
        return assign_splits((self._record(row, annotated) for row in rows), self.valid_share)

    def _record(self, row: Row, others_are_annotated: bool) -> SlideRecord:
        path = file_in(row, "slide")
        annotation = file_in(row, "annotation") if row["annotation"] else None
        grade = choice(row, "grade", {grade: grade for grade in GRADES})
        has_tumor = choice(row, "label", LABELS)
        if grade:
            if has_tumor == (grade == "negative"):
                raise row.error(f"the label {row['label']!r} contradicts the grade {grade!r}.")
            has_tumor = grade != "negative"
        if has_tumor is None and annotation is None:
            # An empty cell means a normal slide, but a missing or misspelt column must not.
            if not others_are_annotated or path.name.lower().startswith("tumo"):
                raise row.error(
                    f"{path.name} has no annotation and no label. Give it an annotation, or the label normal."
                )
            has_tumor = False
        return SlideRecord(
            path,
            has_tumor,
            annotation,
            choice(row, "split", SPLIT_NAMES),
            exhaustive=choice(row, "exhaustive", YES_NO) is not False,
            patient=row["patient"] or None,
            node=row["node"] or None,
            grade=grade,
            mpp=mpp_in(row) or self.mpp,
        )
