"""The CSV that lists slides, for training and for detection."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from nodescout.errors import require
from nodescout.tables import Row, read_table

Value = TypeVar("Value")

COLUMNS = {
    "slide": ("slide_path", "image", "wsi", "path", "file", "filename", "slides"),
    "annotation": ("annotations", "annotation_path", "xml", "mask", "mask_path", "truth"),
    "label": ("type",),
    "split": ("set", "subset"),
    "patient": ("patient_id", "case", "case_id"),
    "node": ("node_id",),
    "grade": (),
    "mpp": (),
    "exhaustive": (),
}


def read_slide_table(path: Path, headerless: Sequence[str]) -> list[Row]:
    rows = read_table(path, COLUMNS, ["slide"], headerless)
    require(rows, f"{path} lists no slides.")
    return rows


def path_in(row: Row, column: str) -> Path:
    """Relative paths start from the table's own folder."""
    if not row[column]:
        raise row.error(f"the {column} is empty.")
    return row.path.parent / Path(row[column]).expanduser()


def file_in(row: Row, column: str) -> Path:
    path = path_in(row, column)
    if not path.is_file():
        raise row.error(f"{path} is not a file. Paths start from the folder of {row.path.name}.")
    return path


def mpp_in(row: Row) -> float | None:
    return row.number("mpp") if row["mpp"] else None


def choice(row: Row, column: str, values: Mapping[str, Value]) -> Value | None:
    """None for an empty cell."""
    if row[column] and row[column].lower() not in values:
        raise row.error(f"{column} is {row[column]!r}. Write one of {', '.join(values)}.")
    return values.get(row[column].lower())
