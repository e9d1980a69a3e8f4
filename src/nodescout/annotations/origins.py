"""Which of a file's images an annotation was drawn on: as `origins.csv` says, or the only one it fits.

A viewer counts pixels from the corner of the image that it shows, and its files do not say which that was.
These slides have several:

- Leica and MIRAX: QuPath shows `bounds`, the scanned area, unless told to show the uncropped `frame`. With
  Bio-Formats, each Leica region is a scene.
- ARGOS, or a plain TIFF that omits tiles at its top or left: `frame` up to QuPath 0.7, and `bounds` in 0.8's
  development builds.
- Files with several scenes: `scene1`, `scene2` and so on, or `frame` for a CZI that OpenSlide opened.

GeoJSON is placed on the one image where it lies within the scanned area, and a mask on the one whose shape it
has. ASAP never crops. NodeScout's own outlines state their origin, which QuPath keeps from 0.5 on. Where that
leaves a choice, and for HALO on a cropped slide, an `origins.csv` beside the files decides:

    annotation,origin
    case_7.geojson,frame
    *,bounds

A name may lack its ending, and `*` stands for every other file. With one scene named, the others count as
normal, so set the slide's `exhaustive` to `no` if they were not examined.
"""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import shapely
from shapely import MultiPolygon

from nodescout.annotations.classes import table_beside
from nodescout.core.errors import NodeScoutError, require
from nodescout.core.geometry import Box
from nodescout.core.tables import Row, read_table
from nodescout.slides.names import folded
from nodescout.slides.scenes import Scene
from nodescout.slides.viewer_images import BOUNDS, FRAME

COLUMNS = {"annotation": ("file", "name"), "origin": ()}
EVERY_FILE = "*"
ORIGIN = re.compile(rf"{FRAME}|{BOUNDS}|scene\d+")
OVERHANG = 0.02  # of an image's longer side: outlines are often drawn a little past the edge


def origins_file(annotation: Path) -> Path:
    return table_beside(annotation, "origins.csv")


def declared_image(annotation: Path, images: Sequence[Scene]) -> Scene | None:
    """The image that the table names for this file or, if the slide has that image, for every file."""
    path, by_name = origins_file(annotation), {image.name: image for image in images}
    rows = read_table(path, COLUMNS, tuple(COLUMNS), tuple(COLUMNS)) if path.exists() else []
    own = [row for row in rows if _typed_name(row) in _names_of(annotation)]
    for row in rows:
        if not ORIGIN.fullmatch(_origin(row)) or (row in own and _origin(row) not in by_name):
            raise row.error(f"the origin is {row['origin']!r}. Write one of {', '.join(by_name)}.")
    chosen = own or [row for row in rows if row["annotation"] == EVERY_FILE and _origin(row) in by_name]
    if not chosen:
        return None
    for row in chosen:
        if _origin(row) != _origin(chosen[0]):
            raise row.error(f"line {chosen[0].line} gives {annotation.name} another origin. Remove one.")
    if not own:
        _refuse_strays(rows, list(path.parent.iterdir()))
    return by_name[_origin(chosen[0])]


def _refuse_strays(rows: Sequence[Row], files: Sequence[Path]) -> None:
    """A misspelt exception would silently get the general origin."""
    names = {name for file in files for name in _names_of(file)}
    for row in rows:
        if row["annotation"] != EVERY_FILE and _typed_name(row) not in names:
            raise row.error(f"no file beside it is named {row['annotation']!r}. Correct or remove the line.")


def _typed_name(row: Row) -> str:
    return folded(PureWindowsPath(row["annotation"]).name)


def _names_of(file: Path) -> list[str]:
    """Its name, with and without each ending. The `.2` of `a.2.xml` is none."""
    names = [folded(file.name)]
    while ending := re.search(r"(?<=.)\.[a-z]{2,}$", names[-1]):
        names.append(names[-1][: ending.start()])
    return names


def _origin(row: Row) -> str:
    return re.sub(r"[\s#_]", "", row["origin"]).casefold()


def only_fitting_image(annotation: Path, drawn: MultiPolygon, images: Sequence[Scene]) -> Scene:
    """The image on which the outlines lie within the scanned area. It is an error if that leaves a choice."""
    scanned = next((image for image in images if image.name == BOUNDS), None)
    fitting = [
        image
        for image in images
        if lies_within(placed(drawn, image), (scanned if scanned and image.name == FRAME else image).box)
    ]
    require(fitting, f"{annotation} has outlines outside its slide's scanned area. Is it another slide's?")
    # One scene's outlines say nothing of the other scenes, which would then count as normal.
    if len(fitting) == 1 and fitting[0].name in (FRAME, BOUNDS):
        return fitting[0]
    raise ambiguous_origin(annotation, fitting)


def ambiguous_origin(annotation: Path, images: Sequence[Scene]) -> NodeScoutError:
    meanings = {FRAME: "the slide uncropped", BOUNDS: "cropped to the scan, as QuPath does by default"}
    choices = [f"{image.name} ({meanings[image.name]})" for image in images if image.name in meanings]
    if scenes := [image.name for image in images if image.name not in meanings]:
        choices.append(f"{', '.join(scenes)} (one scene; the others then count as normal)")
    return NodeScoutError(
        f"{annotation} is ambiguous: viewers show this slide in several ways, and the file does not say "
        f"which it was drawn on. Add a line to {origins_file(annotation)}: its name (or {EVERY_FILE} for "
        f"all), a comma, and {' or '.join(choices)}."
    )


def placed(drawn: MultiPolygon, image: Scene) -> MultiPolygon:
    """From an image's own pixels to level-0 pixels."""
    return shapely.transform(drawn, image.to_frame)


def lies_within(outlines: MultiPolygon, box: Box) -> bool:
    left, top, right, bottom = outlines.bounds
    margins = left - box.left, top - box.top, box.left + box.width - right, box.top + box.height - bottom
    return min(margins) >= -OVERHANG * max(box.width, box.height)
