"""What a user can choose about detection."""

from dataclasses import dataclass, field
from typing import Any

from nodescout.engines.engine import EngineChoice
from nodescout.errors import require
from nodescout.findings.detections import PlainPoints, PointFinder
from nodescout.sampling.adaptive import AdaptiveSampler
from nodescout.sampling.samples import Sampler
from nodescout.settings import describe
from nodescout.slides.tissue import StainedTissue, TissueFinder


@dataclass(frozen=True)
class DetectionSettings:
    sampler: Sampler = field(default_factory=lambda: AdaptiveSampler(cover_tissue=True))
    tissue: TissueFinder = field(default_factory=StainedTissue)
    points: PointFinder = field(default_factory=PlainPoints)
    engine: EngineChoice = field(default_factory=EngineChoice)
    heatmap: str = "linear"  # or "patches": one flat square for each point
    slide_filter: bool = True  # use the model's filter, if it has one
    threshold: float | None = None  # for lesion outlines; None: the model's
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.heatmap in ("linear", "patches"), f"heatmap={self.heatmap} is not linear or patches.")
        require(self.threshold is None or 0 < self.threshold < 1, "threshold must lie between 0 and 1.")
        require(self.seed >= 0, "seed must not be negative.")

    def scanning(self) -> dict[str, Any]:
        """The settings that decide which points are scored, and their scores."""
        return {name: describe(getattr(self, name)) for name in ("sampler", "tissue", "engine", "seed")}
