"""Checks what the page says that the reviewer did, and stores it as an event."""

from dataclasses import replace
from datetime import datetime
from typing import Any

import msgspec
import shapely

from nodescout.annotations.outlines import polygons_of
from nodescout.cohorts.staging import POSITIVE_GRADES
from nodescout.core.errors import NodeScoutError
from nodescout.results.record import ResultRecord
from nodescout.results.review_file import (
    Counted,
    Drawn,
    Event,
    Judged,
    Measured,
    Outline,
    Scaled,
    Signed,
    append_event,
    to_outline,
    to_shape,
)
from nodescout.results.review_outcome import ReviewOutcome, outcome_of
from nodescout.review.results_folder import SlideReview

MAX_DRAWN_VERTICES = 20_000


class RefusedActionError(NodeScoutError):
    """An action that can never be stored as it is, so the page must not send it again."""


def store_action(review: SlideReview, body: bytes, reviewer: str) -> None:
    """`body` is an event as JSON, without its reviewer and time. Sending it twice stores it once.

    A sign-off gives the `revision` that the reviewer saw, and its grade is worked out here.
    """
    try:
        fields = msgspec.json.decode(body, type=dict[str, Any])
        if any(event.id == fields.get("id") for event in review.stored):
            return
        fields |= {"reviewer": reviewer, "time": datetime.now().astimezone().isoformat(timespec="seconds")}
        if fields.get("action") == "signed":
            fields |= _signed_fields(review, fields)
        event = msgspec.convert(fields, Event)
    except (msgspec.DecodeError, msgspec.ValidationError, UnicodeDecodeError, RecursionError) as error:
        raise RefusedActionError(f"That cannot be stored: {error}.") from None

    if event.fingerprint != review.record.fingerprint:
        raise RefusedActionError("This result now belongs to another scan. Look at the slide again.")
    if (
        isinstance(event, Drawn)
        and sum(len(ring) for part in event.outline for ring in part) > MAX_DRAWN_VERTICES
    ):
        raise RefusedActionError(f"An outline may have {MAX_DRAWN_VERTICES:,} points. Draw it in parts.")
    if isinstance(event, Judged | Drawn | Measured):
        event = msgspec.structs.replace(event, outline=_repaired(event.outline, review.record))
    if isinstance(event, Scaled) and not review.failed:
        raise RefusedActionError("This slide now has a result, and that gives its resolution.")
    if isinstance(event, Signed) and review.failed and review.failed.mpp is None:
        raise RefusedActionError("Give this slide's resolution first, and look at it.")
    if isinstance(event, Counted) and event.positive_nodes > event.nodes:
        raise RefusedActionError("There cannot be more positive nodes than nodes.")
    append_event(review.folder, event)


def unsigned_outcome(review: SlideReview) -> ReviewOutcome:
    """What signing off now would say. It differs from an earlier sign-off after a new detection."""
    if not review.outcome.signed_off:
        return review.outcome
    return outcome_of(review.record, review.outlines, [e for e in review.stored if not isinstance(e, Signed)])


def count_conflict(outcome: ReviewOutcome) -> str | None:
    """Why the count of nodes cannot be right for the grade, if it cannot."""
    count, is_positive = outcome.count, outcome.grade in POSITIVE_GRADES
    if count and count.positive_nodes and not is_positive:
        return "You counted a positive node, but no deposit is more than ITC. Draw it, or count again."
    if count and is_positive and not count.positive_nodes:
        return "You counted no positive node, but a metastasis stands. Reject it, or count again."
    return None


def _signed_fields(review: SlideReview, sent: dict[str, Any]) -> dict[str, Any]:
    if sent.get("revision") != review.revision:
        raise RefusedActionError("The slide's review or result changed meanwhile. Check it, and sign again.")
    outcome = unsigned_outcome(review)
    if outcome.grade is None and sent.get("examined_by_eye") is True:
        outcome = replace(outcome, grade="negative")
    if conflict := count_conflict(outcome):
        raise RefusedActionError(conflict)
    return {
        "grade": outcome.grade,
        "largest_mm": outcome.largest_mm,
        "mpp": review.record.mpp,
        "undecided": to_outline(outcome.undecided),
    }


def _repaired(outline: Outline, record: ResultRecord) -> Outline:
    """Valid polygons inside the frame. A line drawn by hand may cross itself, or leave the slide."""
    shape, frame = to_shape(outline), shapely.box(0, 0, record.width_px, record.height_px)
    if not shape.is_valid:
        shape = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    if frame.area and not frame.covers(shape):  # a failed slide has no frame while its file is out of reach
        shape = shape.intersection(frame)
    shape = polygons_of(shape)
    if shape.is_empty:
        raise RefusedActionError("That outline encloses no part of the slide.")
    return to_outline(shape)
