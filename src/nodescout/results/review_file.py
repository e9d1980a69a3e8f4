"""The format of review.json: the list of what a reviewer did on one slide, which only ever grows.

Events name places, in level-0 pixels, and never lesion numbers. So a review outlives the result beside it.
"""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import shapely
from filelock import FileLock
from msgspec import Meta, Struct
from shapely import MultiPolygon

from nodescout.core.errors import NodeScoutError
from nodescout.core.files import atomic
from nodescout.results.record import Grade
from nodescout.results.summary_file import NewerFormatError
from nodescout.slides.resolution import GIVEN_MPP

REVIEW = "review.json"
FORMAT = 1
MAX_COMMENT_LETTERS, MAX_NODES, MAX_DIAMETER_MM = 10_000, 100, 200

Ring = Annotated[list[tuple[float, float]], Meta(min_length=4)]
Outline = list[Annotated[list[Ring], Meta(min_length=1)]]  # a GeoJSON MultiPolygon's coordinates
Verdict = Literal["confirmed", "rejected"]


class BaseEvent(Struct, frozen=True, kw_only=True, tag_field="action", tag=str.lower):
    id: Annotated[str, Meta(min_length=1, max_length=64)]
    reviewer: str
    time: str  # ISO 8601, with the offset from UTC
    fingerprint: str  # of the slide. An event on another scan is kept, and does not count.


class Judged(BaseEvent, frozen=True, kw_only=True):
    """A verdict on one or more of the model's findings. It replaces earlier verdicts on the same place."""

    verdict: Verdict
    outline: Outline


class Drawn(BaseEvent, frozen=True, kw_only=True):
    """Tumour that the reviewer outlined. It stands even inside a rejected finding."""

    outline: Outline


class Erased(BaseEvent, frozen=True, kw_only=True):
    drawing: str  # the id of a Drawn event


class Measured(BaseEvent, frozen=True, kw_only=True):
    """The reviewer's size for a deposit. It holds as long as the deposit has this outline."""

    outline: Outline
    diameter_mm: Annotated[float, Meta(gt=0, le=MAX_DIAMETER_MM)]
    over_200_cells: bool = False  # which makes a micrometastasis of a deposit of 0.2 mm or less


class Counted(BaseEvent, frozen=True, kw_only=True):
    """The lymph nodes on the slide. A node with isolated tumour cells alone is not positive."""

    nodes: Annotated[int, Meta(ge=0, le=MAX_NODES)]
    positive_nodes: Annotated[int, Meta(ge=0, le=MAX_NODES)]


class Scaled(BaseEvent, frozen=True, kw_only=True):
    """The reviewer's resolution for a slide on which detection failed. A later result has its own."""

    mpp: Annotated[float, Meta(ge=GIVEN_MPP[0], le=GIVEN_MPP[1])]


class Commented(BaseEvent, frozen=True, kw_only=True):
    text: Annotated[str, Meta(min_length=1, max_length=MAX_COMMENT_LETTERS)]


class Signed(BaseEvent, frozen=True, kw_only=True):
    """The sign-off. A new detection leaves it standing, and any later event but a comment ends it."""

    grade: Grade | None  # None: the slide cannot be graded
    largest_mm: float | None
    undecided: Outline  # the lesions that had no verdict, and counted as the model called them
    examined_by_eye: bool = False  # the reviewer examined the tissue that the model did not
    mpp: float | None = None  # that its sizes rest on. At another, a sign-off with a deposit lapses


class Undone(BaseEvent, frozen=True, kw_only=True):
    event: str  # the id of the event that no longer counts


Event = Judged | Drawn | Erased | Measured | Counted | Scaled | Commented | Signed | Undone


class _Version(Struct):
    format: int


class _File(_Version):
    events: list[Event]


def read_events(folder: Path) -> list[Event]:
    """The events in a result folder, oldest first. Raises NodeScoutError for a damaged or newer file."""
    path = folder / REVIEW
    try:
        content = path.read_bytes()
        if (version := msgspec.json.decode(content, type=_Version).format) > FORMAT:
            raise NewerFormatError(
                f"{path} was written by a newer NodeScout (format {version}). Upgrade to read it."
            )
        return msgspec.json.decode(content, type=_File).events
    except FileNotFoundError:
        return []
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise NodeScoutError(f"{path} is damaged: {error}. Restore it, or move it away.") from None


def append_event(folder: Path, event: Event) -> None:
    """Adds an event, unless its id is there already. It is on the disk when this returns.

    The file is replaced whole, under a lock, so a kill, a full disk or a second writer loses no earlier one.
    """
    with FileLock(folder / ".review.lock"):
        events = read_events(folder)
        if any(earlier.id == event.id for earlier in events):
            return
        lines = b",\n".join(map(msgspec.json.encode, [*events, event]))
        with atomic(folder / REVIEW) as draft, draft.open("wb") as file:
            file.write(b'{"format": %d, "events": [\n%b\n]}\n' % (FORMAT, lines))
            file.flush()
            os.fsync(file.fileno())


def to_outline(shape: MultiPolygon) -> Outline:
    return [
        [[(x, y) for x, y in shapely.get_coordinates(ring).tolist()] for ring in shapely.get_rings(polygon)]
        for polygon in shapely.get_parts(shape)
    ]


def to_shape(outline: Outline) -> MultiPolygon:
    rings = [[shapely.linearrings(ring) for ring in polygon] for polygon in outline]
    return MultiPolygon([shapely.polygons(shell, holes or None) for shell, *holes in rings])
