"""All that the page shows of one slide, as JSON values."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from nodescout.annotations.outlines import trace
from nodescout.core.pooling import max_pooled
from nodescout.findings.grades import near_limit
from nodescout.reports import wording
from nodescout.results.record import Grade
from nodescout.results.review_file import (
    Commented,
    Counted,
    Drawn,
    Erased,
    Event,
    Judged,
    Measured,
    Scaled,
    to_outline,
)
from nodescout.results.saved_result import SUMMARY, SavedResult
from nodescout.review.actions import count_conflict, unsigned_outcome
from nodescout.review.findings import findings_of
from nodescout.review.results_folder import SlideReview
from nodescout.review.status import as_reviewed, stamp_of, status_of
from nodescout.review.tiles import TILE_PX

MAX_UNREAD_CORNERS = 20_000  # for each cause; a more ragged map is drawn more coarsely


def slide_view(review: SlideReview, saved: SavedResult) -> dict[str, Any]:
    record, outcome = review.record, review.outcome
    status, unsigned = status_of(outcome), unsigned_outcome(review)
    by_model = review.failed.failure if review.failed else record
    notes = wording.notes(by_model)
    if record.unread and wording.fully_examined(record):
        notes.append(wording.shortfall(record))
    if record.grade == "negative":
        notes.append(wording.sensitivity(record))
    if others := sum(event.fingerprint != record.fingerprint for event in review.stored):
        notes.append(f"{others} earlier actions were on another scan of this slide, and do not count.")

    def headline(grade: Grade | None, at_least: bool, by_eye: bool) -> str:
        if review.failed and grade is None:
            return "No grade"
        return wording.headline(as_reviewed(record, grade, at_least, by_eye))

    return {
        "id": review.id,
        "revision": review.revision,
        "fingerprint": record.fingerprint,
        "name": wording.file_name(record),
        "scan": {"width": record.width_px, "height": record.height_px, "mpp": record.mpp, "tile": TILE_PX},
        "heatmap": None if review.failed else _heatmap(saved),
        "failed": review.failed and {"mpp": review.failed.mpp},
        "model": {
            "headline": wording.headline(by_model),
            "largest_mm": record.lesions[0].diameter_mm if record.lesions else None,
            "at_least": bool(record.lesions and record.lesions[0].at_least),
        },
        "status": status,
        "reviewed_headline": status and headline(status.grade, status.at_least, status.examined_by_eye),
        "to_sign": {
            "headline": headline(unsigned.grade, unsigned.at_least, by_eye=False),
            "headline_by_eye": headline(unsigned.grade or "negative", unsigned.at_least, by_eye=True),
            "largest_mm": unsigned.largest_mm,
            "conflict": count_conflict(unsigned),
        },
        "shortfall": "" if wording.fully_examined(record) else wording.shortfall(by_model),
        "has_unread": bool(record.unread),
        "notes": notes,
        "findings": findings_of(review),
        "deposits": [
            {
                "outline": to_outline(deposit.outline),
                "diameter_mm": deposit.diameter_mm,
                "grade_name": wording.GRADE_NAMES[deposit.grade],
                "near_limit": near_limit(deposit.diameter_mm),
                "measured": deposit.measured is not None,
                "over_200_cells": bool(deposit.measured and deposit.measured.over_200_cells),
            }
            for deposit in outcome.deposits
        ],
        "history": _history(outcome.events),
    }


@lru_cache(4)
def unread_outlines(saved: SavedResult) -> list[dict[str, Any]]:
    """The outline of the unread tissue of each cause. Older results kept no map of it."""
    quality, areas = saved.quality(), []
    if quality is None:
        return []
    for area in saved.record.unread:
        cells, step = quality.cells(area.cause), 1
        while (cells[1:] != cells[:-1]).sum() > MAX_UNREAD_CORNERS:
            cells, step = max_pooled(cells, 2), 2 * step
        outline = to_outline(trace(cells, step * saved.grid.cell_px))
        areas.append(
            {"cause": area.cause, "name": area.cause.replace("_", " ").capitalize(), "outline": outline}
        )
    return areas


def _heatmap(saved: SavedResult) -> dict[str, Any]:
    (rows, columns), key = saved.grid.shape, stamp_of(saved.folder, SUMMARY)
    return {"columns": columns, "rows": rows, "cell_px": saved.grid.cell_px, "key": key}


def _history(events: Sequence[Event]) -> list[dict[str, Any]]:
    return [
        {
            "id": event.id,
            "reviewer": event.reviewer,
            "time": event.time,
            "what": _in_words(event),
            "comment": event.text if isinstance(event, Commented) else None,
        }
        for event in events
    ]


def _in_words(event: Event) -> str:
    match event:
        case Judged():
            return "confirmation" if event.verdict == "confirmed" else "rejection"
        case Drawn():
            return "drawing"
        case Erased():
            return "erasing"
        case Measured():
            return f"size of {wording.amount(event.diameter_mm)} mm"
        case Counted():
            return "count of nodes"
        case Scaled():
            return f"resolution of {event.mpp:g} µm"
        case Commented():
            return "comment"
        case _:
            return "sign-off"
