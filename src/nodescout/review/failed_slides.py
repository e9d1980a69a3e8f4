"""A slide on which detection failed is reviewed as a result in which nothing was examined."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nodescout.results.record import FailureRecord, ModelIdentity, Provenance, ResultRecord
from nodescout.results.review_file import Commented, Event, Scaled, Undone
from nodescout.results.review_outcome import ReviewOutcome, events_that_count, outcome_of
from nodescout.slides.identity import slide_fingerprint

TRIAL_MPP = 0.25  # serves only to find out whether a file of unknown resolution opens
NO_MODEL = Provenance(
    weights=ModelIdentity(None, None, None, False),
    scout=None,
    method="",
    stages=(),
    engine="",
    seen_in_training=False,
    scan_key="",
    config={},
    versions={},
)


@dataclass(frozen=True)
class FailedSlide:
    failure: FailureRecord
    fingerprint: str  # empty if there is no file to take it from
    mpp: float | None  # None until the reviewer gives it, if detection had none that it could believe

    @classmethod
    def of(cls, failure: FailureRecord, stored: Sequence[Event]) -> "FailedSlide":
        fingerprint = failure.fingerprint or _fingerprint_now(failure, stored)
        given = [event.mpp for event in events_that_count(stored, fingerprint) if isinstance(event, Scaled)]
        believed = None if failure.refusal == "wrong_mpp" else failure.mpp
        return cls(failure, fingerprint, given[-1] if given else believed)

    @property
    def record(self) -> ResultRecord:
        """An empty result. Its frame has no size, which only the open file can tell."""
        return ResultRecord(
            slide=self.failure.slide,
            status="partial",
            grade=None,
            graded_by=None,
            grade_by_size=None,
            tumor_probability=None,
            probability_by=None,
            tissue_mm2=0.0,
            tumor_mm2=0.0,
            unread_mm2=0.0,
            examined_fraction=0.0,
            notes=(),
            lesions=(),
            suspicious_places=(),
            measured_sensitivity=None,
            points=0,
            rounds=0,
            round_limit_reached=False,
            unchecked_spots=0,
            seconds={},
            mpp=self.mpp or TRIAL_MPP,
            width_px=0,
            height_px=0,
            bounds_px=(0, 0),
            fingerprint=self.fingerprint,
            patient=self.failure.patient,
            provenance=NO_MODEL,
        )

    def outcome(self, stored: Sequence[Event]) -> ReviewOutcome:
        """With no resolution nothing can be measured, so only comments count."""
        if self.mpp is None:
            stored = [event for event in stored if isinstance(event, Commented | Undone)]
        return outcome_of(self.record, [], stored)


def _fingerprint_now(failure: FailureRecord, stored: Sequence[Event]) -> str:
    """For a failure that names no scan: the one that was last reviewed, or else the file as it is."""
    if reviewed := [event.fingerprint for event in stored if event.fingerprint]:
        return reviewed[-1]
    with suppress(OSError):
        return slide_fingerprint(Path(failure.slide))
    return ""
