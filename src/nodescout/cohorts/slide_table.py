"""The CSV that lists slides, for training and for detection.

Without a header, the columns are `slide,annotation` for training and `slide` for detection. A file's name may
lack its ending, unless it is a mask's, and may be in another letter case. Within a patient, `1`, `01` and `LN
1` are one node. These are refused, by line:

- an unknown heading that resembles a column which the list lacks, such as `Pateint`, `SLN` or `MPP (nm)`;
- patients that differ only in leading zeros, accents, punctuation or spaces, or for detection in letter case;
- for detection, a patient's node that only adds to another's name: `1` and `1 (deeper)`;
- for detection, a slide with no patient, or with no node where the patient's others have one, as merged cells
  leave them.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from nodescout.annotations.truth import OUTLINE_SUFFIXES
from nodescout.core.errors import require
from nodescout.core.tables import Row, Table, load_table
from nodescout.slides.names import SLIDE_SUFFIXES, folded, is_zarr, only_slides

Value = TypeVar("Value")

NUMBERED = "no", "nr", "num", "number"
MICRONS_PER_PIXEL = "um/px", "um/pixel", "microns/pixel", "um per pixel", "microns per pixel"
COLUMNS = {
    "slide": (
        *("slide_path", "image", "wsi", "path", "file", "filename", "slides", "slide_name", "slide_id"),
        *("slide_file", "file_path", "image_path", "image_file", "image_name", "wsi_path"),
    ),
    "annotation": (
        "annotations",
        "annotation_path",
        "annotation_file",
        "xml",
        "geojson",
        "mask",
        "mask_path",
        "truth",
    ),
    "label": ("type", "class", "tumor", "tumour", "has_tumor", "diagnosis"),
    "split": ("set", "subset", "partition", "data_split"),
    "patient": (
        *("patient_id", "patient_name", "case", "case_id", "subject", "subject_id"),
        *(f"{word}_{end}" for word in ("patient", "case", "subject") for end in NUMBERED),
    ),
    "node": tuple(f"{word}_{end}" for word in ("node", "lymph_node", "ln") for end in ("", "id", *NUMBERED)),
    "grade": (),
    "mpp": (
        *(f"{word}_{unit}" for word in ("", "mpp", "resolution", "spacing") for unit in MICRONS_PER_PIXEL),
        *(f"{word}_{unit}" for word in ("mpp", "pixel_size", "pixel_spacing") for unit in ("um", "microns")),
    ),
    "exhaustive": (),
    "site": (),
}
# Words that, in a heading that is not known, suggest each column.
HINTS = {
    "patient": (
        "patient",
        "case",
        "subject",
        "pt",
        "ptid",
        "ptno",
        "pat",
        "pid",
        "mrn",
        "accession",
        "participant",
    ),
    "node": (
        *("node", "nodal", "lymph", "sentinel", "gland", "ganglion"),
        *("ln", "lnn", "sn", "sln", "slnb", "nsln", "aln", "lk"),
    ),
    "mpp": (
        *("mpp", "mmp", "micron", "umpx", "umpp", "nmpx", "resolution", "res", "spacing"),
        *("pixelsize", "pixelwidth", "physicalsize"),
    ),
    "annotation": ("annotation", "outline", "mask", "xml", "geojson"),
    "label": ("label",),
    "grade": ("grade",),
    "split": ("split", "partition", "traintest", "trainval"),
    "exhaustive": ("exhaustive",),
    "site": ("site", "centre", "center", "hospital", "laboratory"),
}


def read_slide_table(path: Path, headerless: Sequence[str], optional: Sequence[str]) -> Table:
    """Reads a list of slides. `optional` names the columns that the caller reads, beside `slide`."""
    table = load_table(path, COLUMNS, ["slide"], headerless)
    rows = table.rows
    require(rows, f"{path} lists no slides. It needs a line for each.")
    has_ending = [row["slide"].lower().endswith(SLIDE_SUFFIXES) for row in rows]
    may_be_title = table.header_line is None and any(has_ending) and not has_ending[0]
    if may_be_title and not os.path.isfile(path_in(rows[0], "slide")):  # noqa: PTH113
        raise rows[0].error(f"{rows[0]['slide']!r} is no slide. Below a title, put a header such as `slide`.")
    table.refuse_near_misses({name: HINTS[name] for name in optional})
    return table


def path_in(row: Row, column: str) -> Path:
    """The path in a cell, from the table's own folder. The name may lack its ending, or differ in case."""
    if not row[column]:
        raise row.error(f"the {column} is empty. Fill it in, or remove the line.")
    # Unlike pathlib's, os.path's functions take an unknown ~user or an overlong name without raising.
    path = row.path.parent / os.path.expanduser(row[column])  # noqa: PTH111
    if os.path.isfile(path):  # noqa: PTH113
        return path
    path = row.path.parent / os.path.expanduser(row[column].replace("\\", "/"))  # noqa: PTH111
    if column == "slide" and os.path.isdir(path) and len(inside := only_slides([path])) == 1:  # noqa: PTH112
        return inside[0]  # an OME-Zarr, or the folder of a DICOM slide
    # A mask's ending is not guessed, since the slide itself may have it.
    matches = _files_named(path, ("", *(SLIDE_SUFFIXES if column == "slide" else OUTLINE_SUFFIXES)))
    if len(matches) > 1:
        raise row.error(f"{row[column]} may be {' or '.join(m.name for m in matches)}. Give its full name.")
    return matches[0] if matches else path


def _files_named(path: Path, endings: Sequence[str]) -> list[Path]:
    """The files that are `path` and one of the endings, in any letter case or form of Unicode."""
    wanted = {folded(path.name) + ending for ending in endings}
    try:
        names = [name for name in os.listdir(path.parent) if folded(name) in wanted]  # noqa: PTH208
    except OSError:
        return []
    return [path.parent / name for name in sorted(names) if (path.parent / name).is_file()]


def file_in(row: Row, column: str) -> Path:
    path = path_in(row, column)
    if not (os.path.isfile(path) or is_zarr(path)):  # noqa: PTH113
        raise row.error(f"{path} is not a file. Paths start from the folder of {row.path.name}.")
    return path


def mpp_in(row: Row) -> float | None:
    return row.number("mpp") if row["mpp"] else None


def choice(row: Row, column: str, values: Mapping[str, Value]) -> Value | None:
    """The value that a cell's word stands for, or None for an empty cell."""
    if row[column] and row[column].lower() not in values:
        raise row.error(f"{column} is {row[column]!r}. Write one of {', '.join(values)}.")
    return values.get(row[column].lower())
