"""What a user can choose about detection."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nodescout.core.describe import describe
from nodescout.core.errors import require
from nodescout.engines.engine import EngineChoice
from nodescout.findings.detections import PlainPoints, PointFinder
from nodescout.quality.checks import QualityChecks
from nodescout.sampling.samples import Sampler
from nodescout.sampling.scout import AutoSampler, ScoutSampler
from nodescout.slides.tissue.finders import StainedTissue, TissueFinder


@dataclass(frozen=True)
class DetectionSettings:
    sampler: Sampler = field(default_factory=AutoSampler)
    scout: Path | None = None  # a scout to guide the model; "starter" is the one in the package
    tissue: TissueFinder = field(default_factory=StainedTissue)
    points: PointFinder = field(default_factory=PlainPoints)
    engine: EngineChoice = field(default_factory=EngineChoice)
    heatmap: str = "linear"  # or "patches": one flat square for each point
    slide_filter: bool = True  # use the model's filter, if it has one
    threshold: float | None = None  # for lesion outlines; None: the model's
    seed: int = 0
    quality: QualityChecks = field(default_factory=QualityChecks)
    force_stages: bool = False  # use later stages also where they did not improve held-out slides
    gate: bool = True  # use the scout's gate, if it has one
    checker: bool = True  # and its checker

    def __post_init__(self) -> None:
        require(self.heatmap in ("linear", "patches"), f"heatmap={self.heatmap} is not linear or patches.")
        require(self.threshold is None or 0 < self.threshold < 1, "threshold must lie between 0 and 1.")
        require(self.seed >= 0, "seed must not be negative.")
        require(not self.scout or self.takes_scout, "scout= needs sampler=auto or sampler=scout.")

    @property
    def takes_scout(self) -> bool:
        return isinstance(self.sampler, AutoSampler | ScoutSampler)

    def scan_settings(self) -> dict[str, Any]:
        """The settings that decide which points are scored, their scores, and what is unread."""
        return {
            name: describe(getattr(self, name)) for name in ("sampler", "tissue", "engine", "seed", "quality")
        }
