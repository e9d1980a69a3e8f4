"""Turns scores into a heatmap and a grade. This needs no pixels, so it also runs on saved results."""

import logging
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nodescout.aggregators.clusters import cluster_features
from nodescout.aggregators.ensemble import GradeEnsemble, can_vote
from nodescout.aggregators.score_windows import PAPER, ScoreWindows, filtered_probabilities
from nodescout.aggregators.slide_classifiers import SlideClassifier
from nodescout.core.describe import describe
from nodescout.core.geometry import Array, Grid, Mask, sigmoid
from nodescout.core.notes import Note
from nodescout.detection.settings import DetectionSettings
from nodescout.detection.slide_scorer import checker_key, smoothing_of
from nodescout.engines.scoring import score_items
from nodescout.findings.heatmap import linear_heatmap, patch_heatmap, scouted_heatmap
from nodescout.findings.lesions import Lesion, find_lesions
from nodescout.findings.slide_probability import rule_probability, slide_features
from nodescout.models.saved import (
    CLASSIFIER,
    ENSEMBLE,
    FILTER,
    LATER_STAGES,
    PATCH,
    SECOND_OPINION,
    FittedStep,
    Model,
)
from nodescout.results.building import Verdict
from nodescout.results.note_text import note_text
from nodescout.results.record import SAW_UNLABELLED
from nodescout.sampling.samples import Samples
from nodescout.sampling.scout_map import MEAN, JoinRule

log = logging.getLogger(__name__)


class SlideProbabilities(NamedTuple):
    of_samples: Array
    heatmap: Array
    evidence: Array  # the probabilities that speak for the slide: the samples', or a scouted map's


class Postprocessor:
    """Applies those of a model's later stages that were fitted under these settings, and helped."""

    def __init__(self, model: Model, settings: DetectionSettings, scout: Model | None) -> None:
        self.model, self.settings, self.scout = model, settings, scout
        self.calibration = scout.spec.slide_calibration if scout else None
        self.smoothing_um = smoothing_of(scout)
        self.threshold = settings.threshold or model.spec.lesion_threshold
        self.stages: dict[str, FittedStep] = {}
        self.notes: list[Note] = []
        self.is_guided = scout is not None and not model.spec.is_scout
        is_wanted = {FILTER: settings.slide_filter, SECOND_OPINION: self.is_guided}
        for name in LATER_STAGES:
            if (stage := model.stages.get(name)) and is_wanted.get(name, True):
                self._use_if_it_fits(name, stage)
        if self.is_guided and self.join_rule is None:
            self.notes.append(Note("scout_alone"))
        self.filter = settings.engine.open(model, FILTER) if FILTER in self.stages else None
        states, source = {name: stage.state for name, stage in self.stages.items()}, str(model.path)
        self.classifier = (
            SlideClassifier.from_dict(states[CLASSIFIER], source) if CLASSIFIER in states else None
        )
        self.ensemble = GradeEnsemble.from_dict(states[ENSEMBLE], source) if ENSEMBLE in states else None

    def log_notes(self) -> None:
        """Says on the console which stages are left out, and why."""
        for note in self.notes:
            log.warning(note_text(note))

    @property
    def join_rule(self) -> JoinRule | None:
        """How the model's scores change a guiding scout's map, if they do."""
        if SECOND_OPINION in self.stages:
            return JoinRule(**self.stages[SECOND_OPINION].state)
        return MEAN if self.is_guided and self.settings.force_stages else None

    def conditions(self, stage: str) -> dict[str, Any]:
        """The weights and settings that a stage's inputs depend on. A fitted stage stores them."""
        conditions = dict(self._scoring_conditions)
        if stage != FILTER:
            conditions["slide_filter"] = FILTER in self.stages and self.model.network_hash(FILTER)
            # Steps that release 0.1 fitted to a scout lack this: its maps were held against a noise floor.
            conditions["scout_calibration"] = self.scout and [self.smoothing_um, self.scout.spec.score_offset]
        if stage in (CLASSIFIER, ENSEMBLE) and self.is_guided:
            # Older steps were all fitted under the mean, and have no entry for it.
            conditions["second_opinion"] = None if self.join_rule == MEAN else list(self.join_rule or ())
        if stage == ENSEMBLE:
            conditions |= {"heatmap": self.settings.heatmap, "threshold": self.model.spec.best_f1_threshold}
        return conditions

    @cached_property
    def _scoring_conditions(self) -> dict[str, Any]:
        return {
            "weights": self.model.network_hash(PATCH),
            "sampler": describe(self.settings.sampler),
            "scout": self.scout and self.scout.network_hash(PATCH),
            "checker": checker_key(self.scout, self.settings),
        }

    def has_seen(self, fingerprint: str) -> bool:
        """Whether any model or stage in use was fitted on that slide."""
        fitted_on = self.model.spec.trained_on, *(stage.fitted_on for stage in self.stages.values())
        scouted = self.scout is not None and fingerprint in self.scout.spec.trained_on
        return scouted or any(fingerprint in slides for slides in fitted_on)

    def sample_probabilities(self, grid: Grid, samples: Samples) -> Array:
        """The points' probabilities, after the slide filter if one is in use."""
        if self.filter is None:
            return sigmoid(samples.scores.astype(np.float64))
        filtered = score_items(
            self.filter, range(len(samples)), ScoreWindows(grid, samples), "Filtering", len(samples)
        )
        network = self.stages[FILTER].state.get("network", PAPER)
        return filtered_probabilities(network, samples.scores, filtered)

    def probabilities(self, grid: Grid, tissue: Mask, samples: Samples) -> SlideProbabilities:
        return self.maps(grid, tissue, samples, self.sample_probabilities(grid, samples))

    def maps(self, grid: Grid, tissue: Mask, samples: Samples, probabilities: Array) -> SlideProbabilities:
        """The heatmap, given a probability for each of the samples."""
        points = samples.points_px
        if samples.scout is not None:
            maps = scouted_heatmap(
                grid, tissue, samples.scout, points, probabilities, self.smoothing_um, self.join_rule
            )
            return SlideProbabilities(probabilities, *maps)
        if self.settings.heatmap == "patches":
            heatmap = patch_heatmap(grid, tissue, points, probabilities, self.model.spec.reach_um)
        else:
            heatmap = linear_heatmap(grid, tissue, points, probabilities)
        return SlideProbabilities(probabilities, heatmap, probabilities)

    def lesions(self, grid: Grid, heatmap: Array) -> list[Lesion]:
        margin = self.calibration.outline_margin if self.calibration else 0
        return find_lesions(heatmap, grid, self.threshold, margin)

    def grade_features(self, grid: Grid, heatmap: Array) -> Array:
        return cluster_features(heatmap, grid.cell_um, self.model.spec.best_f1_threshold)

    def verdict(self, grid: Grid, probabilities: SlideProbabilities, grade_by_size: str) -> Verdict:
        """The slide's grade and probability, from the fitted stages if there are any."""
        probability, probability_by = rule_probability(probabilities.evidence), "rule"
        if self.classifier:
            probability = float(self.classifier(slide_features(probabilities.evidence)[None])[0])
            probability_by = self.classifier.kind
            if self.classifier.saw_unlabelled:
                probability_by += SAW_UNLABELLED
        grade, graded_by = grade_by_size, "size"
        if self.ensemble and can_vote(grade_by_size, self.stages[ENSEMBLE].state["grades_seen"]):
            grade = self.ensemble(self.grade_features(grid, probabilities.heatmap)[None])[0]
            graded_by = "xgboost"
        return Verdict(grade, graded_by, grade_by_size, probability, probability_by)

    def _use_if_it_fits(self, name: str, stage: FittedStep) -> None:
        changed = [
            key for key, value in self.conditions(name).items() if stage.fitted_under.get(key) != value
        ]
        label = name.replace("_", " ")
        if changed:
            self.notes.append(Note("stage_not_used", {"stage": label, "changed": " and ".join(changed)}))
        elif stage.check and not stage.check.helped and not self.settings.force_stages:
            self.notes.append(Note("stage_did_not_help", {"stage": label}))
        else:
            self.stages[name] = stage
