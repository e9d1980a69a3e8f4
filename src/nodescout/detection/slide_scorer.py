"""Scores a slide: the scout's pass over all the tissue, and the points that the sampler asks for."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nodescout.core.errors import require
from nodescout.core.files import digest
from nodescout.core.geometry import Array, Mask, Pixels, Points, Scores
from nodescout.core.step_timer import StepTimer
from nodescout.detection.memory import make_room
from nodescout.detection.settings import DetectionSettings
from nodescout.engines.dense import DenseScanner, inspect_tissue
from nodescout.engines.engine import Engine, log_in_use
from nodescout.engines.gated import gate_level
from nodescout.engines.scoring import score_points
from nodescout.findings.heatmap import examined
from nodescout.models.saved import CHECKER, CHECKER_RULE, GATE, PATCH, Model, load_model
from nodescout.quality.inspection import Inspected, Inspection
from nodescout.quality.near_misses import around_near_misses
from nodescout.quality.quality_map import QualityMap
from nodescout.results.record import ResultRecord
from nodescout.results.saved_result import SavedResult, folders_in, record_in
from nodescout.sampling.samples import SamplerInput, Samples
from nodescout.sampling.scout import ScoutSampler
from nodescout.sampling.scout_map import SMOOTHING_UM, STEP_CELLS, STEP_UM, on_steps, smoothed
from nodescout.slides.identity import content_key
from nodescout.slides.reader import Slide
from nodescout.slides.tissue.tissue import Tissue
from nodescout.version import __version__


def scout_for(model: Model, settings: DetectionSettings) -> Model | None:
    """The scout that reads all the tissue, if any: the model itself, or one that the user named."""
    if settings.scout:
        require(not model.spec.is_scout, f"{model.path} is a scout itself. Leave scout= out.")
        scout = load_model(settings.scout)
        require(scout.spec.is_scout, f"{scout.path} is not a scout. Train one with model=scout.")
        return scout
    require(
        model.spec.is_scout or not isinstance(settings.sampler, ScoutSampler),
        "sampler=scout needs a scout. Pass scout= your own, or scout=starter.",
    )
    return model if model.spec.is_scout and settings.takes_scout else None


def uses_checker(scout: Model, settings: DetectionSettings) -> bool:
    return settings.checker and CHECKER in scout.networks


def checker_key(scout: Model | None, settings: DetectionSettings) -> str | None:
    """A hash of the checker that is in use, with its rule. None if there is none."""
    if not (scout and uses_checker(scout, settings)):
        return None
    return digest([scout.network_hash(CHECKER), scout.networks[CHECKER][CHECKER_RULE].decode()])


def smoothing_of(scout: Model | None) -> float:
    """The SD, in um, over which a scout's map is averaged before it is read."""
    calibration = scout.spec.slide_calibration if scout else None
    return calibration.smoothing_um if calibration else SMOOTHING_UM


class Scan(NamedTuple):
    """All that is taken from a slide's pixels."""

    samples: Samples
    tissue: Tissue  # without any ink on glass
    quality: QualityMap


class SlideScorer:
    """Runs the scout and the patch model on slides. Each is compiled once, when it is first needed."""

    def __init__(self, model: Model, settings: DetectionSettings, earlier: Path | None = None) -> None:
        """`earlier` is an output folder whose scores are reused wherever they would come out the same."""
        require(earlier is None or earlier.is_dir(), f"{earlier} is not a folder of results.")
        self.model, self.settings, self.earlier = model, settings, earlier
        self.scout = scout_for(model, settings)
        self.models = [model, self.scout] if self.scout else [model]
        self.gate_level: float | None = None
        if self.scout and settings.gate and GATE in self.scout.networks:
            self.gate_level = gate_level(self.scout, settings.threshold)
        self._has_run = False

    @cached_property
    def engine(self) -> Engine:
        return self.settings.engine.open(self.model)

    @cached_property
    def dense(self) -> DenseScanner:
        assert self.scout
        checks = uses_checker(self.scout, self.settings)
        return DenseScanner(self.scout, self.settings.engine, self.gate_level, checks)

    @cached_property
    def _earlier_folders(self) -> dict[str, Path]:
        """The earlier results by the key of their scores, so that no slide's or folder's name matters."""
        assert self.earlier
        records = {folder: record_in(folder) for folder in (self.earlier, *folders_in(self.earlier))}
        return {
            record.provenance.scan_key: folder
            for folder, record in records.items()
            if isinstance(record, ResultRecord)
        }

    def compile(self) -> Engine:
        """Compiles the model, if that is not done yet, and returns its engine."""
        return self.dense.engine if self.scout is self.model else self.engine

    def key(self, slide: Slide) -> str:
        """A hash that is equal for two results whose scores would be equal."""
        files = content_key(slide.path), self.settings.tissue.inputs(slide.path)
        return digest([__version__, *self._networks_key, self.settings.scan_settings(), files, slide.mpp])

    @cached_property
    def _networks_key(self) -> tuple[object, ...]:
        scorers = [
            (model.network_hash(PATCH), sorted(model.networks[PATCH]), model.spec.score_offset)
            for model in self.models
        ]
        gate = self.scout and self.gate_level is not None and (self.scout.network_hash(GATE), self.gate_level)
        return scorers, gate, checker_key(self.scout, self.settings)

    def scan(self, slide: Slide, overview: Pixels, tissue: Tissue, timer: StepTimer) -> Scan:
        """Scores the slide's tissue, or takes an earlier result's scores if they would be the same."""
        if earlier := self._earlier_scan(slide, tissue):
            return earlier
        if not self._has_run:
            self._has_run = True
            log_in_use(self.compile())
        inspection, scout = Inspection(), None
        if self.scout:
            with timer.step("scouting"):
                scout = self.dense(slide, tissue.mask, inspection)
        with timer.step("quality"):
            if not self.scout:
                inspect_tissue(slide, tissue.mask, inspection)
            make_room(slide)
            inspected = inspection.result(tissue, self.settings.quality)
        if scout is not None and inspected.tissue is not tissue:
            scout[~on_steps(inspected.tissue.mask)] = np.nan
        mask = inspected.tissue.mask
        inputs = SamplerInput(slide.grid, mask, overview, self.model.spec.reach_um, scout)
        # Asking a scout again would tell nothing new.
        samples = Samples(scout=scout) if self.scout is self.model else self._sample(slide, inputs, timer)
        with timer.step("quality"):
            return Scan(samples, inspected.tissue, self._quality(slide, inspected, samples))

    def _sample(self, slide: Slide, inputs: SamplerInput, timer: StepTimer) -> Samples:
        spec = self.model.spec

        def read(points_px: Points) -> Pixels:
            return slide.read_views(points_px, spec.views, threads=1)

        def score(points_px: Points) -> Scores:
            with timer.step("scoring"):
                scores = score_points(self.engine, read, points_px, slide.path.name)
            return scores + np.float32(spec.score_offset)

        with timer.step("sampling"):
            return self.settings.sampler(inputs, score, self.settings.seed)

    def _quality(self, slide: Slide, inspected: Inspected, samples: Samples) -> QualityMap:
        """Joins what the inspection found with what the reader, the tissue finder and the sampler missed."""
        tissue, unread = inspected.tissue, dict(inspected.unread)
        unread["damaged"] = tissue.damaged(slide)
        if tissue.inked is not None:
            unread["inked"] = tissue.inked | unread.get("inked", False)
        # A threshold from patches lies among the normal scores, where a near miss means nothing.
        if inspected.dim is not None and self.scout and self.scout.spec.slide_calibration:
            assert samples.scout is not None
            unread["inked"] = self._untrusted(inspected.dim, samples.scout) | unread.get("inked", False)
        if not self.scout:
            seen = examined(slide.grid, tissue.mask, samples.points_px, self.model.spec.reach_um)
            unread["not_sampled"] = tissue.mask & ~seen
        return QualityMap.of(tissue.mask, unread)

    def _untrusted(self, dim: Mask, scout_map: Array) -> Mask:
        """The dim cells in which thin ink may have kept the scout from calling a lesion."""
        assert self.scout
        scores = smoothed(scout_map, smoothing_of(self.scout))
        steps = around_near_misses(on_steps(dim), scores, STEP_UM)
        return dim & steps.repeat(STEP_CELLS, 0).repeat(STEP_CELLS, 1)[: len(dim), : dim.shape[1]]

    def _earlier_scan(self, slide: Slide, tissue: Tissue) -> Scan | None:
        if not (self.earlier and (folder := self._earlier_folders.get(self.key(slide)))):
            return None
        result = SavedResult(folder)  # read again, since this run may have replaced it
        if result.failed or result.record.provenance.scan_key != self.key(slide):
            return None
        quality = result.quality()
        if quality is None or "damaged" in quality.counts:  # the file may have been repaired
            return None
        return Scan(result.samples(), replace(tissue, mask=result.tissue()), quality)
