"""The results under review. Each file is read again only when it has changed."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock

import msgspec
from shapely import MultiPolygon

from nodescout.core.errors import NodeScoutError, require
from nodescout.core.files import digest
from nodescout.detection.cohort_results import CohortResults, cohort_results
from nodescout.detection.patient_lists import PATIENT_LISTS
from nodescout.results.lesion_outlines import lesion_outlines
from nodescout.results.record import FailureRecord, Record, ResultRecord
from nodescout.results.review_file import Event, read_events
from nodescout.results.review_outcome import ReviewOutcome, outcome_of
from nodescout.results.saved_result import SUMMARY, SavedResult
from nodescout.results.summary_file import read_summary
from nodescout.review.failed_slides import FailedSlide
from nodescout.review.status import (
    MISSING,
    ReviewStatus,
    as_reviewed,
    cache_status,
    read_status,
    revision_of,
    stamp_of,
    status_of,
)


class UnknownSlideError(NodeScoutError):
    """No result in the folder has that id."""


@dataclass(frozen=True)
class ListedSlide:
    """One result folder, as the worklist knows it."""

    id: str  # stands for the folder in addresses, so that no request ever holds a path
    folder: Path
    revision: str
    record: Record
    status: ReviewStatus | None
    problem: str | None = None  # why its summary or its review cannot be read
    failed: FailedSlide | None = None  # if detection failed on it, and it has a review

    @property
    def state(self) -> str:
        if self.problem or (self.failed and self.failed.mpp is None):
            return "failed"
        if self.status:
            return self.status.state
        return "failed" if isinstance(self.record, FailureRecord) else "not_started"

    @property
    def reviewed(self) -> Record:
        """The record with the reviewer's grade. Until a review is started, that is the model's."""
        record, status = self.record, self.status
        if self.problem:
            return FailureRecord(slide=record.slide, error=self.problem, patient=record.patient)
        if self.failed and status and status.grade:
            record = msgspec.structs.replace(self.failed.record, patient=record.patient)
        if status and isinstance(record, ResultRecord):
            return as_reviewed(record, status.grade, status.at_least, status.examined_by_eye)
        return record


@dataclass(frozen=True)
class SlideReview:
    """One slide's result and review, in full."""

    id: str
    folder: Path
    revision: str
    record: ResultRecord
    outlines: list[MultiPolygon]  # of the record's lesions
    stored: list[Event]
    outcome: ReviewOutcome
    failed: FailedSlide | None = None  # if detection failed, and `record` is therefore empty


class ResultsFolder:
    """Detection's `out` folder, or the one result that the folder is. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.id = digest(self.path)
        self._out = self.path.parent if (self.path / SUMMARY).is_file() else self.path
        self._listed: dict[str, ListedSlide] = {}
        self._folders: dict[str, Path] = {}
        self._lock = Lock()
        require(
            self.path.is_dir() and self._scan(),
            f"{path} holds no results. Pass results= the out= folder of a detection.",
        )

    def read(self) -> tuple[CohortResults, list[ListedSlide]]:
        """The results as they are on the disk now, each with the patient whom it counts for."""
        slides = self._scan()
        cohort = cohort_results(self._out, {slide.folder.name: slide.record for slide in slides})
        return cohort, [replace(slide, record=cohort.records[slide.folder.name]) for slide in slides]

    def revision(self) -> str:
        """Changes whenever what `read` gives does. Take it before reading."""
        return digest([stamp_of(self._out, PATIENT_LISTS), [(one.id, one.revision) for one in self._scan()]])

    def _scan(self) -> list[ListedSlide]:
        with self._lock:
            names = os.listdir(self.path) if self._out == self.path else [self.path.name]  # noqa: PTH208
            slides = {name: self._current(name) for name in sorted(names) if not name.startswith(".")}
            self._listed = {name: slide for name, slide in slides.items() if slide}
            self._folders |= {slide.id: slide.folder for slide in self._listed.values()}
            return list(self._listed.values())

    def folder_of(self, slide_id: str) -> Path:
        if slide_id not in self._folders:
            raise UnknownSlideError("These results hold no such slide.")
        return self._folders[slide_id]

    def saved(self, slide_id: str) -> SavedResult:
        """The same object for as long as the result is the same, so that it can be a cache's key."""
        folder = self.folder_of(slide_id)
        return _saved(folder, stamp_of(folder, SUMMARY))

    def review(self, slide_id: str) -> SlideReview:
        folder = self.folder_of(slide_id)
        return _review(slide_id, revision_of(folder), self.saved(slide_id))

    def _current(self, name: str) -> ListedSlide | None:
        known = self._listed.get(name)
        folder = known.folder if known else self._out / name
        revision = revision_of(folder)
        if known and known.revision == revision:
            return known
        if stamp_of(folder, SUMMARY) == MISSING:
            return None
        slide_id = digest(folder.name)
        try:
            record = read_summary(folder / SUMMARY)
        except NodeScoutError as error:
            failure = FailureRecord(slide=str(folder), error=str(error))
            return ListedSlide(slide_id, folder, revision, failure, None, str(error))
        status = failed = None
        try:
            if isinstance(record, ResultRecord):
                status = read_status(folder, revision)
            elif stored := read_events(folder):
                failed = FailedSlide.of(record, stored)
                status = status_of(failed.outcome(stored))
        except (NodeScoutError, OSError) as error:
            return ListedSlide(slide_id, folder, revision, record, None, str(error))
        return ListedSlide(slide_id, folder, revision, record, status, failed=failed)


@lru_cache(16)
def _saved(folder: Path, stamp: str) -> SavedResult:
    return SavedResult(folder)


_outlines = lru_cache(4)(lesion_outlines)


@lru_cache(4)
def _review(slide_id: str, revision: str, saved: SavedResult) -> SlideReview:
    stored = read_events(saved.folder)
    if saved.failure:
        failed = FailedSlide.of(saved.failure, stored)
        outcome = failed.outcome(stored)
        return SlideReview(slide_id, saved.folder, revision, failed.record, [], stored, outcome, failed)
    outlines = _outlines(saved)
    outcome = outcome_of(saved.record, outlines, stored)
    if stored:
        cache_status(saved.folder, revision, outcome)
    return SlideReview(slide_id, saved.folder, revision, saved.record, outlines, stored, outcome)
