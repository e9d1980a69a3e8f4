"""Tables that say which slides hold tumour, and perhaps of which grade.

The columns are `slide` (or `image`), `label` (or `type`), and optionally `grade` (or `class`). A label is
tumor or normal, positive or negative, 1 or 0, or a grade. Names match in any letter case, with or without
their ending. Slides of one name are given with their folders, as in `P1/HE.svs`.
"""

import logging
from dataclasses import dataclass

from nodescout.cohorts.patients import GRADES
from nodescout.core.errors import require
from nodescout.core.files import PathLike
from nodescout.core.headings import plain_heading
from nodescout.core.tables import Row, Table, load_table
from nodescout.slides.names import folded, slide_key

log = logging.getLogger(__name__)

# `patient` and `stage` head CAMELYON17's stages.csv, which has a line for each slide too.
COLUMNS = {
    "slide": (
        *("image", "slide_id", "slide_name", "slide_path", "file", "file_name"),
        *("name", "path", "case", "id", "patient"),
    ),
    "label": ("type", "class", "tumor", "tumour", "has_tumor", "grade", "diagnosis", "truth", "stage"),
    "grade": ("class", "size", "category"),
}
COLUMNS_OF_2016 = ("slide", "label", "histology", "grade")
GRADE_SPELLINGS = {
    **{grade: grade for grade in GRADES},
    **dict.fromkeys(("none", "normal", "neg", "benign"), "negative"),
    **dict.fromkeys(("itcs", "isolatedtumorcells", "isolatedtumourcells"), "itc"),
    **{size + end: size for size in ("micro", "macro") for end in ("met", "metastasis", "metastases")},
}
TUMOR_LABELS = ("tumor", "tumour", "positive", "pos", "1", "true", "yes", "malignant", "metastasis")
NORMAL_LABELS = ("normal", "negative", "neg", "0", "false", "no", "benign")


@dataclass(frozen=True)
class SlideLabel:
    name: str  # as the table gives it
    key: str  # its `slide_key`
    folders: tuple[str, ...]  # that the table gives before the name, in lower case
    has_tumor: bool
    grade: str | None  # None for tumour of a grade that is not given


def read_reference(path: PathLike) -> dict[str, bool]:
    """Whether each slide holds tumour, by slide key. Reads CAMELYON16's two layouts, and `slide,label`."""
    return {label.key: label.has_tumor for label in _labels(_table(path), by_folder=False)}


def read_slide_labels(path: PathLike) -> list[SlideLabel]:
    """Each slide's label and grade. Slides of one name are told apart by the folders given with them."""
    table = _table(path)
    labels = _labels(table, by_folder=True)
    words = {row["grade"] for row in table.rows}
    is_known = {word: plain_heading(word) in GRADE_SPELLINGS for word in words if word}
    gives_grades = any(is_known.values())
    table.log_columns(("slide", "label", "grade") if gives_grades else ("slide", "label"))
    if gives_grades and (unknown := sorted(word for word in is_known if not is_known[word])):
        log.warning(
            "%s: only itc, micro and macro are grades of tumour, not %r.", table.path.name, unknown[0]
        )
    return labels


def is_tumor_label(row: Row) -> bool:
    """The meaning of a row's `label`."""
    label = row["label"].casefold().removesuffix(".0")
    if label in NORMAL_LABELS:
        return False
    if label not in TUMOR_LABELS and _grade_in(row, "label") in (None, "negative"):
        raise row.error(f"the label is {row['label']!r}. Write tumor or normal.")
    return True


def _table(path: PathLike) -> Table:
    return load_table(path, COLUMNS, ("slide", "label"), COLUMNS_OF_2016)


def _labels(table: Table, by_folder: bool) -> list[SlideLabel]:
    labels: dict[tuple[str, ...], SlideLabel] = {}
    for row in table.rows:
        if row["slide"].lower().endswith(".zip") and row["label"].lower().startswith("pn"):
            continue  # a patient's stage
        label = _label(row)
        first = labels.setdefault((*label.folders, label.key) if by_folder else (label.key,), label)
        if first.has_tumor != label.has_tumor:
            raise row.error(f"{label.name} is listed as both tumour and normal. Remove one of its lines.")
        if by_folder and first.grade != label.grade:
            raise row.error(f"{label.name} is listed with two different grades. Remove one of its lines.")
    require(labels, f"{table.path} lists no slides. It needs one `slide,label` line for each.")
    return list(labels.values())


def _label(row: Row) -> SlideLabel:
    *folders, name = folded(row["slide"]).replace("\\", "/").rstrip("/").split("/")
    has_tumor, grade = is_tumor_label(row), _grade_in(row, "grade") or _grade_in(row, "label")
    if not slide_key(name):
        raise row.error("the slide has no name. Fill it in, or remove the line.")
    if grade and has_tumor == (grade == "negative"):
        raise row.error(f"the label {row['label']!r} contradicts the grade {row['grade']!r}. Correct one.")
    named_folders = tuple(folder for folder in folders if folder.strip("."))
    return SlideLabel(
        row["slide"], slide_key(name), named_folders, has_tumor, grade if has_tumor else "negative"
    )


def _grade_in(row: Row, column: str) -> str | None:
    return GRADE_SPELLINGS.get(plain_heading(row[column]))
