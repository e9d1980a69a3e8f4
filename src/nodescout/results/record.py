"""The typed, immutable record of what detection found on a slide. summary.json stores it."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from nodescout.core.notes import Note
from nodescout.findings.places import Place
from nodescout.models.spec import MeasuredAccuracy
from nodescout.quality.quality_map import Cause
from nodescout.quality.refusal import Refusal
from nodescout.slides.scenes import Scene

Grade = Literal["negative", "itc", "micro", "macro"]
Status = Literal["ok", "no_tissue", "partial"]
SAW_UNLABELLED = ", which saw unlabelled slides' features"  # follows a classifier's name in `probability_by`


class Patient(Struct, frozen=True):
    name: str
    node: str | None = None
    listed: tuple[str, ...] = ()  # the paths of all the patient's slides, if a table gave them


class LesionRecord(Struct, frozen=True):
    """A lesion without its outline. `probability`, `x_px` and `y_px` are those of its peak."""

    area_mm2: float
    diameter_mm: float
    grade: str
    near_limit: bool
    probability: float
    x_px: int
    y_px: int
    bounds_px: tuple[float, float, float, float]
    at_least: bool = False  # it reaches the edge of the scan or unread tissue, so it may be larger


class UnreadArea(Struct, frozen=True):
    """The tissue that is unread for one cause. quality.tif shows where it lies."""

    cause: Cause
    area_mm2: float
    could_hide_deposit: bool  # one of 0.2 mm


class ModelIdentity(Struct, frozen=True):
    """Which saved model was used."""

    path: str | None
    sha256: str | None
    run: Mapping[str, str] | None  # the training run's id, name, group and project
    starter: bool


class Provenance(Struct, frozen=True, kw_only=True):
    """The models, settings and software that made a result."""

    weights: ModelIdentity
    scout: ModelIdentity | None
    method: str
    stages: tuple[str, ...]  # the model's later stages that were applied
    engine: str
    seen_in_training: bool
    scan_key: str  # equal for two results whose scores would be equal
    config: Mapping[str, Any]  # the settings, for people to read
    versions: Mapping[str, str]


class ResultRecord(Struct, frozen=True, kw_only=True):
    """A slide that was examined. `results/building.py` makes it."""

    slide: str  # its absolute path
    status: Status
    # These five are None when nothing was examined, or when a partly read slide shows no tumour.
    grade: Grade | None
    graded_by: str | None
    grade_by_size: Grade | None
    tumor_probability: float | None
    probability_by: str | None

    tissue_mm2: float
    tumor_mm2: float
    unread_mm2: float  # that could not be read, which leaves out what a sampler passed over
    unread: tuple[UnreadArea, ...] = ()
    examined_fraction: float
    notes: tuple[Note, ...]
    lesions: tuple[LesionRecord, ...]  # longest first
    suspicious_places: tuple[Place, ...]  # most suspicious first
    measured_sensitivity: MeasuredAccuracy | None  # on a negative result, if it holds for these settings

    points: int
    rounds: int
    round_limit_reached: bool
    unchecked_spots: int
    seconds: Mapping[str, float]

    mpp: float
    width_px: int
    height_px: int
    bounds_px: tuple[int, int]
    viewer_images: tuple[Scene, ...] = ()  # that QuPath may show, if it may count pixels otherwise
    fingerprint: str
    patient: Patient | None
    provenance: Provenance
    result_key: str | None = None  # in a cohort: equal for two results that would be the same

    @property
    def saw_test_features(self) -> bool:
        """Whether the slide classifier was fitted with the features of unlabelled slides."""
        return (self.probability_by or "").endswith(SAW_UNLABELLED)


class FailureRecord(Struct, frozen=True, kw_only=True):
    """A slide of a cohort that could not be examined."""

    slide: str
    status: Literal["failed"] = "failed"
    error: str
    refusal: Refusal | None = None  # the check of the whole slide that it failed, if that is the cause
    grade: None = None
    tumor_probability: None = None
    fingerprint: str | None = None  # if the file is there
    mpp: float | None = None  # if it opened
    patient: Patient | None = None
    result_key: str | None = None


Record = ResultRecord | FailureRecord
