"""A slide's review in brief, as the worklist and the tables give it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from nodescout.results.record import Grade, ResultRecord
from nodescout.results.review_file import REVIEW, Commented
from nodescout.results.review_outcome import ReviewOutcome, review_outcome
from nodescout.results.saved_result import SUMMARY
from nodescout.version import __version__

State = Literal["in_progress", "signed_off", "new_findings"]
MISSING = "none"  # the stamp of a file that is not there
CACHE = ".review-status.json"  # spares a large cohort the geometry of every review at each start


class ReviewStatus(Struct, frozen=True, kw_only=True):
    state: State
    grade: Grade | None
    largest_mm: float | None
    at_least: bool
    confirmed: int  # of the model's lesions, as are the next two
    rejected: int
    undecided: int
    drawn: int
    nodes: int | None
    positive_nodes: int | None
    examined_by_eye: bool
    signed_by: str | None
    signed_at: str | None
    comments: tuple[str, ...]


class _Cached(Struct):
    revision: str
    status: ReviewStatus | None


def status_of(outcome: ReviewOutcome) -> ReviewStatus | None:
    """None if the review has not been started."""
    if not outcome.events:
        return None
    signed, count = outcome.sign_off, outcome.count
    state: State = "signed_off" if signed else "in_progress"
    if any(lesion.is_new for lesion in outcome.lesions):
        state = "new_findings"
    verdicts = [lesion.verdict for lesion in outcome.lesions]
    return ReviewStatus(
        state=state,
        grade=outcome.grade,
        largest_mm=outcome.largest_mm,
        at_least=outcome.at_least,
        confirmed=verdicts.count("confirmed"),
        rejected=verdicts.count("rejected"),
        undecided=verdicts.count(None),
        drawn=len(outcome.drawings),
        nodes=count.nodes if count else None,
        positive_nodes=count.positive_nodes if count else None,
        examined_by_eye=bool(signed and signed.examined_by_eye),
        signed_by=signed.reviewer if signed else None,
        signed_at=signed.time if signed else None,
        comments=tuple(event.text for event in outcome.events if isinstance(event, Commented)),
    )


def revision_of(folder: Path) -> str:
    """Changes whenever the folder's result or review does. Take it before reading either."""
    return f"{__version__}-{stamp_of(folder, SUMMARY)}-{stamp_of(folder, REVIEW)}"


def stamp_of(folder: Path, name: str) -> str:
    try:
        stat = os.stat(f"{folder}/{name}")  # noqa: PTH116 (joining paths would take longer than the call)
    except OSError:
        return MISSING
    return f"{stat.st_mtime_ns}.{stat.st_size}"


def read_status(folder: Path, revision: str) -> ReviewStatus | None:
    """Of a slide that has a result."""
    if not (folder / REVIEW).exists():
        return None
    with suppress(OSError, ValueError, msgspec.DecodeError):
        cached = msgspec.json.decode((folder / CACHE).read_bytes(), type=_Cached)
        if cached.revision == revision:
            return cached.status
    return cache_status(folder, revision, review_outcome(folder))


def cache_status(folder: Path, revision: str, outcome: ReviewOutcome) -> ReviewStatus | None:
    status = status_of(outcome)
    with suppress(OSError):  # results on a disk that is full or read-only can still be looked at
        (folder / CACHE).write_bytes(msgspec.json.encode(_Cached(revision, status)))
    return status


def as_reviewed(
    record: ResultRecord, grade: Grade | None, at_least: bool, examined_by_eye: bool
) -> ResultRecord:
    """The record with the reviewer's grade, so that it is worded and staged by the same rules."""
    cut_off = tuple(lesion for lesion in record.lesions if at_least and lesion.at_least)
    record = msgspec.structs.replace(record, grade=grade, lesions=cut_off)
    if examined_by_eye:
        return msgspec.structs.replace(record, status="ok", examined_fraction=1.0, unread_mm2=0.0, unread=())
    return record
