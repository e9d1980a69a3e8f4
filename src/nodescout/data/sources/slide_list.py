"""A CSV of slides and their annotations."""

from dataclasses import dataclass
from pathlib import Path

from nodescout.data.records import SPLIT_NAMES, SlideRecord, assign_splits
from nodescout.slides.camelyon16 import NOT_EXHAUSTIVE
from nodescout.slides.names import slide_key
from nodescout.slides.patients import GRADES
from nodescout.slides.reference import is_tumor_label
from nodescout.slides.slide_table import choice, file_in, mpp_in, read_slide_table
from nodescout.tables import Row

YES_NO = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


@dataclass(frozen=True)
class SlideList:
    path: Path
    mpp: float | None = None  # for files that record none
    valid_share: float = 0.2

    def records(self) -> list[SlideRecord]:
        rows = read_slide_table(self.path, headerless=("slide", "annotation"))
        annotated = any(row["annotation"] for row in rows)
        return assign_splits((self._record(row, annotated) for row in rows), self.valid_share)

    def _record(self, row: Row, others_are_annotated: bool) -> SlideRecord:
        path = file_in(row, "slide")
        annotation = file_in(row, "annotation") if row["annotation"] else None
        grade = choice(row, "grade", {grade: grade for grade in GRADES})
        has_tumor = is_tumor_label(row) if row["label"] else None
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
        exhaustive = choice(row, "exhaustive", YES_NO)
        return SlideRecord(
            path,
            has_tumor,
            annotation,
            choice(row, "split", SPLIT_NAMES),
            exhaustive=slide_key(path.name) not in NOT_EXHAUSTIVE if exhaustive is None else exhaustive,
            patient=row["patient"] or None,
            node=row["node"] or None,
            grade=grade,
            mpp=mpp_in(row),
            default_mpp=self.mpp,
        )
