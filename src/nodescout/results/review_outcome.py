"""What a slide's review amounts to: its events, played over the result that lies beside them.

A lesion counts as the model called it until it is rejected, and the largest deposit gives the grade. After a
new detection, tumour that was confirmed goes on counting even if no lesion stands for it. A slide with unread
tissue and no tumour has no grade, unless the reviewer examined that tissue by eye.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import shapely
from shapely import MultiPolygon

from nodescout.annotations.outlines import polygons_of
from nodescout.cohorts.patients import GRADES
from nodescout.findings.grades import grade_of
from nodescout.findings.lesions import SAME_DEPOSIT_UM, diameter_mm, group_deposits
from nodescout.results.lesion_outlines import lesion_outlines
from nodescout.results.record import Grade, ResultRecord
from nodescout.results.review_file import (
    Commented,
    Counted,
    Drawn,
    Erased,
    Event,
    Judged,
    Measured,
    Signed,
    Undone,
    Verdict,
    read_events,
    to_shape,
)
from nodescout.results.saved_result import SavedResult

DRIFT_UM = 50.0  # how far a new detection may move an outline, and still be covered by the old verdict
SAME_MPP = 0.05  # resolutions this close give the same sizes, as far as outlines can tell


@dataclass(frozen=True)
class Deposit:
    """Confirmed and drawn tumour whose foci lie within 200 um of each other.

    It takes in a lesion with no verdict that lies as near to a drawing.
    """

    outline: MultiPolygon
    diameter_mm: float
    grade: Grade
    measured: Measured | None  # the reviewer's size, which `diameter_mm` then is


@dataclass(frozen=True)
class ReviewedLesion:
    """One of the model's lesions."""

    outline: MultiPolygon
    verdict: Verdict | None
    is_new: bool  # it has no verdict, and was not there when the slide was signed off


@dataclass(frozen=True)
class ReviewOutcome:
    """Outlines are in level-0 pixels. `rejected` overlaps neither `confirmed` nor `drawn`."""

    confirmed: MultiPolygon
    drawn: MultiPolygon
    rejected: MultiPolygon
    sign_off: Signed | None
    # Once signed off, these two are as signed. Until then, a lesion with no verdict counts as tumour.
    grade: Grade | None
    largest_mm: float | None
    at_least: bool  # a lesion that counts is cut off, and the reviewer has not given its size

    lesions: tuple[ReviewedLesion, ...]  # in the order of the record's
    deposits: tuple[Deposit, ...]
    drawings: tuple[Drawn, ...]
    count: Counted | None
    events: tuple[Event, ...]  # those that count, oldest first

    @property
    def signed_off(self) -> bool:
        return self.sign_off is not None

    @property
    def undecided(self) -> MultiPolygon:
        """The model's lesions that no verdict covers. They are neither tumour nor benign to learn from."""
        return _union(lesion.outline for lesion in self.lesions if lesion.verdict is None)


def review_outcome(folder: Path) -> ReviewOutcome:
    """What the review in a slide's result folder amounts to. With no review, that is the model's answer.

    Raises NodeScoutError if detection failed on the slide, or if the result or the review cannot be read.
    """
    saved = SavedResult(folder)
    return outcome_of(saved.record, lesion_outlines(saved), read_events(folder))


def outcome_of(
    record: ResultRecord, outlines: Sequence[MultiPolygon], stored: Sequence[Event]
) -> ReviewOutcome:
    """`outlines` are those of the record's lesions."""
    events, drift_px = events_that_count(stored, record.fingerprint), DRIFT_UM / record.mpp
    erased = {event.drawing for event in events if isinstance(event, Erased)}
    drawings = [event for event in events if isinstance(event, Drawn) and event.id not in erased]
    drawn = _union(to_shape(drawing.outline) for drawing in drawings)
    confirmed, rejected = _judged_areas(event for event in events if isinstance(event, Judged))
    tumor = _union([confirmed, drawn])
    shapely.prepare(tumor)
    sign_off = _sign_off(events, record.mpp)

    benign, judged = _Area(rejected, drift_px), _Area(_union([tumor, rejected]), drift_px)
    seen_at_sign_off = _Area(to_shape(sign_off.undecided if sign_off else []), drift_px)
    lesions = []
    for outline in outlines:
        verdict: Verdict | None = None
        if benign.covers(outline):
            verdict = "rejected"
        elif tumor.intersects(outline) and judged.covers(outline):
            verdict = "confirmed"
        is_new = sign_off is not None and verdict is None and not seen_at_sign_off.covers(outline)
        lesions.append(ReviewedLesion(outline, verdict, is_new))

    sizes = [event for event in events if isinstance(event, Measured)]
    # A drawing may add to a lesion that has no verdict yet. Apart, the two would be graded too low.
    extended, undecided = [], []
    shapely.prepare(drawn)
    for own, lesion in zip(record.lesions, lesions, strict=True):
        if lesion.verdict is not None:
            continue
        if drawings and shapely.dwithin(drawn, lesion.outline, SAME_DEPOSIT_UM / record.mpp):
            extended.append(lesion.outline)
        else:
            undecided.append(own)
    foci = _union([tumor, *extended]) if extended else tumor
    deposits = [_deposit(outline, sizes, record.mpp) for outline in group_deposits(foci, record.mpp)]
    standing = [(one.grade, one.diameter_mm) for one in deposits]
    standing += [(cast(Grade, one.grade), one.diameter_mm) for one in undecided]
    grade = max((grade for grade, _ in standing), key=GRADES.index, default=None)
    largest_mm = max((size for _, size in standing), default=None)
    if sign_off:
        grade, largest_mm = sign_off.grade, sign_off.largest_mm
    elif not deposits and len(undecided) == len(lesions):
        grade = record.grade  # which a slide-level model may have given
    elif grade is None and record.status == "ok":
        grade = "negative"

    measured = _union(deposit.outline for deposit in deposits if deposit.measured)
    at_least = any(
        own.at_least and one.verdict != "rejected" and not one.is_new and not measured.intersects(one.outline)
        for own, one in zip(record.lesions, lesions, strict=True)
    )
    return ReviewOutcome(
        confirmed=confirmed,
        drawn=drawn,
        rejected=polygons_of(rejected.difference(drawn)),
        sign_off=sign_off,
        grade=grade,
        largest_mm=largest_mm,
        at_least=at_least,
        lesions=tuple(lesions),
        deposits=tuple(deposits),
        drawings=tuple(drawings),
        count=next((event for event in reversed(events) if isinstance(event, Counted)), None),
        events=tuple(events),
    )


def events_that_count(stored: Sequence[Event], fingerprint: str) -> list[Event]:
    """The events on this scan of the slide that were not undone."""
    undone = {event.event for event in stored if isinstance(event, Undone)}
    return [
        event
        for event in stored
        if event.fingerprint == fingerprint and event.id not in undone and not isinstance(event, Undone)
    ]


def _sign_off(events: Sequence[Event], mpp: float) -> Signed | None:
    last = next((event for event in reversed(events) if not isinstance(event, Commented)), None)
    if not isinstance(last, Signed):
        return None
    is_rescaled = last.largest_mm and last.mpp and abs(mpp / last.mpp - 1) > SAME_MPP
    return None if is_rescaled else last


def _judged_areas(events: Iterable[Judged]) -> tuple[MultiPolygon, MultiPolygon]:
    """What is confirmed, and what is rejected. Where two verdicts meet, the later one holds."""
    foci: dict[str, list[shapely.Polygon]] = {"confirmed": [], "rejected": []}
    for event in events:
        shape = to_shape(event.outline)
        other = "rejected" if event.verdict == "confirmed" else "confirmed"
        foci[event.verdict] += shape.geoms
        shapely.prepare(shape)
        kept = []
        for focus, is_met in zip(foci[other], shapely.intersects(shape, foci[other]), strict=True):
            if not is_met:
                kept.append(focus)
            # A focus that is mostly overruled goes whole, or the rim of an older outline would stay.
            elif (rest := polygons_of(focus.difference(shape))).area > focus.area / 2:
                kept += rest.geoms
        foci[other] = kept
    return _union(foci["confirmed"]), _union(foci["rejected"])


def _deposit(outline: MultiPolygon, sizes: Sequence[Measured], mpp: float) -> Deposit:
    drift_px = DRIFT_UM / mpp
    for size in reversed(sizes):
        measured = to_shape(size.outline)
        if _Area(measured, drift_px).covers(outline) and _Area(outline, drift_px).covers(measured):
            grade = grade_of(size.diameter_mm)
            if size.over_200_cells and grade == "itc":
                grade = "micro"
            return Deposit(outline, size.diameter_mm, cast(Grade, grade), size)
    diameter = diameter_mm(outline, mpp)
    return Deposit(outline, diameter, cast(Grade, grade_of(diameter)), None)


class _Area:
    """Part of a slide, which can say whether an outline is the same place."""

    def __init__(self, shape: MultiPolygon, drift_px: float) -> None:
        self.foci, self.drift_px = shapely.STRtree(shapely.get_parts(shape)), drift_px

    def covers(self, outline: MultiPolygon) -> bool:
        """Whether most of the outline lies in the area, and none of it further out than the drift."""
        met = self.foci.query(outline, "intersects")
        if not len(met):
            return False
        near = shapely.multipolygons(self.foci.geometries[met])
        rest = outline.difference(near)
        return rest.is_empty or (rest.area <= outline.area / 2 and near.buffer(self.drift_px).covers(rest))


def _union(shapes: Iterable[shapely.Geometry]) -> MultiPolygon:
    return polygons_of(shapely.disjoint_subset_union_all(shapely.get_parts(list(shapes))))
