"""What a patch model says about itself. Plain data, so it can be read without torch."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from nodescout.core.errors import require
from nodescout.core.geometry import View

SCOUT_VIEW = View(0.972, 96)
SCOUT_LABEL_VIEW = View(0.972, 32)  # the part of its view that a scout's answer is about
SCOUT_STRIDE_PX = 16
OWN, IMPORTED = "own", "imported"  # architectures that a model file holds only as an OpenVINO graph


@dataclass(frozen=True)
class SizeSensitivity:
    """How many lesions of one size a model called."""

    diameter_um: float
    called: int
    total: int


@dataclass(frozen=True)
class MeasuredAccuracy:
    """What a model finds at its own threshold, on held-out data. A negative result quotes it."""

    data: str  # what it was measured on, such as "real tumour grafted into a real benign node"
    by_size: tuple[SizeSensitivity, ...]
    false_lesions_per_100mm2: float

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> MeasuredAccuracy:
        by_size = tuple(SizeSensitivity(**size) for size in content["by_size"])
        return cls(content["data"], by_size, content["false_lesions_per_100mm2"])


@dataclass(frozen=True)
class SlideCalibration:
    """How a scout's `score_offset` was set on benign slides, and how its map is then read."""

    false_lesions_per_100mm2: float  # that were aimed for
    benign_mm2: float
    smoothing_um: float  # the SD over which neighbouring answers are averaged
    outline_margin: float  # a called lesion is outlined this far below the threshold, in log-odds


@dataclass(frozen=True)
class ModelSpec:
    architecture: dict[str, Any]  # "name", and that architecture's options
    views: tuple[View, ...]
    mean: tuple[float, ...] = (0.0, 0.0, 0.0)  # of RGB scaled to [0, 1]
    std: tuple[float, ...] = (1.0, 1.0, 1.0)
    # The label rule on slides: a point is tumour if this share of any of its views is.
    min_tumor_share: float = 0.5
    score_offset: float = 0.0  # calibration: added to the network's log-odds
    false_alarm_rate: float | None = None  # on validation patches, if export set the offset by that
    lesion_threshold: float = 0.5
    best_f1_threshold: float = 0.5  # on validation patches
    trained_on: dict[str, str] = field(default_factory=dict, repr=False)  # slide fingerprint: name
    validation: dict[str, float] = field(default_factory=dict)
    run: dict[str, str] = field(default_factory=dict)  # the training run's id, name, group and project
    starter: bool = False  # shipped with the package
    slide_calibration: SlideCalibration | None = None
    accuracy: MeasuredAccuracy | None = None

    def __post_init__(self) -> None:
        require(
            len({view.size_px for view in self.views}) == 1,
            "A model needs one or more views, all of one size_px.",
        )

    @property
    def is_scout(self) -> bool:
        return self.architecture["name"] == "scout"

    @property
    def is_only_a_graph(self) -> bool:
        """Whether NodeScout cannot build the network in torch, since its code is somebody else's."""
        return self.architecture["name"] in (OWN, IMPORTED)

    @property
    def lacks_calibration(self) -> bool:
        return bool(self.false_alarm_rate) and not self.validation and not self.slide_calibration

    @property
    def label_views(self) -> tuple[View, ...]:
        """The squares that the label rule applies to."""
        return (SCOUT_LABEL_VIEW,) if self.is_scout else self.views

    @property
    def reach_um(self) -> float:
        """The side of the tissue that one score speaks for."""
        return max(view.side_um for view in self.label_views)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> ModelSpec:
        parsed: dict[str, Any] = {key: tuple(content[key]) for key in ("mean", "std")}
        # These name the model's cache of shards, where 0 and 0.0 would differ.
        parsed["views"] = tuple(View(float(view["mpp"]), view["size_px"]) for view in content["views"])
        if "min_tumor_share" in content:
            parsed["min_tumor_share"] = float(content["min_tumor_share"])
        if content.get("slide_calibration"):
            parsed["slide_calibration"] = SlideCalibration(**content["slide_calibration"])
        if content.get("accuracy"):
            parsed["accuracy"] = MeasuredAccuracy.from_dict(content["accuracy"])
        return cls(**content | parsed)
