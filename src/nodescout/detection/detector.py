"""Runs the steps of detection on one slide: tissue, scores, heatmap, lesions and grade."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nodescout.annotations.user_tissue import MaskTissue, RegionTissue
from nodescout.core.describe import describe
from nodescout.core.errors import NodeScoutError
from nodescout.core.files import absolute_path, digest
from nodescout.core.geometry import Grid, Pixels
from nodescout.core.notes import Note
from nodescout.core.step_timer import StepTimer
from nodescout.detection.memory import make_room
from nodescout.detection.postprocessor import Postprocessor
from nodescout.detection.settings import DetectionSettings
from nodescout.detection.slide_scorer import Scan, SlideScorer
from nodescout.detection.versions import software_versions
from nodescout.findings.cut_lesions import mark_cut_lesions
from nodescout.findings.lesions import LARGE_FRAME_CELLS, grade_of_lesions
from nodescout.findings.places import suspicious_places
from nodescout.models.saved import FILTER, Model
from nodescout.models.spec import MeasuredAccuracy
from nodescout.quality.slide_checks import check_slide
from nodescout.results.building import Findings, Verdict, build_result
from nodescout.results.migrations import FORMAT
from nodescout.results.record import ModelIdentity, Patient, Provenance
from nodescout.results.slide_result import SlideResult
from nodescout.slides.identity import slide_fingerprint, training_fingerprint
from nodescout.slides.reader import Slide
from nodescout.slides.tissue.finders import StainedTissue
from nodescout.slides.tissue.tissue import Tissue
from nodescout.version import __version__

NOTED_ENLARGEMENT = 1.1  # scanners differ by less than this at one magnification


@dataclass(frozen=True)
class PreparedSlide:
    """A slide whose tissue has been found. It serves one detection."""

    slide: Slide  # a copy, which records the bad tiles that this detection meets
    overview: Pixels
    tissue: Tissue
    timer: StepTimer


class Detector:
    """One model and its settings, for any number of slides."""

    def __init__(self, model: Model, settings: DetectionSettings, earlier: Path | None = None) -> None:
        self.model, self.settings = model, settings
        self.scorer = SlideScorer(model, settings, earlier)
        self.postprocessor = Postprocessor(model, settings, self.scorer.scout)
        self.postprocessor.log_notes()

    def prepare(self, slide: Slide) -> PreparedSlide:
        """Reads the overview and finds the tissue. This can run while another slide is scored.

        Raises UnfitSlideError for a slide that is not H&E, or whose nuclei do not fit its resolution.
        """
        slide, timer = slide.fresh_copy(), StepTimer()
        with timer.step("tissue"):
            overview = slide.overview()
            tissue = self.settings.tissue(slide, overview)
        with timer.step("quality"):
            check_slide(slide, overview, tissue, self.settings.quality)
        return PreparedSlide(slide, overview, tissue, timer)

    def __call__(
        self,
        slide: Slide,
        prepared: PreparedSlide | None = None,
        patient: Patient | None = None,
        result_key: str | None = None,
    ) -> SlideResult:
        """Examines a slide. `patient` and `result_key` are only recorded."""
        prepared = prepared or self.prepare(slide)
        scan = self.scorer.scan(prepared.slide, prepared.overview, prepared.tissue, prepared.timer)
        slide.forget_above(slide.grid.shape[0])
        findings = self._findings(slide.grid, scan, prepared.timer)
        make_room(slide)
        result = build_result(
            prepared.slide,
            prepared.overview,
            scan.tissue,
            scan.quality,
            findings,
            provenance=self._provenance(slide),
            model_notes=self._model_notes(slide),
            accuracy=self._measured_accuracy(slide, findings.verdict),
            seconds=prepared.timer.seconds,
            patient=patient,
            result_key=result_key,
        )
        slide.require_unchanged()  # or the record would tie one file's findings to another's fingerprint
        return result

    def inputs_key(self, slide: Path) -> str:
        """A hash of the models, the settings and the files that a slide's result depends on."""
        try:
            file = absolute_path(slide), slide_fingerprint(slide), self.settings.tissue.inputs(slide)
        except (OSError, NodeScoutError):  # opening it will say why
            file = None
        return digest([__version__, FORMAT, self._models_key, describe(self.settings), file])

    @cached_property
    def _models_key(self) -> str:
        return digest([_content_hash(model) for model in self.scorer.models])

    def _findings(self, grid: Grid, scan: Scan, timer: StepTimer) -> Findings:
        samples, tissue = scan.samples, scan.tissue.mask
        with timer.step("heatmap"):
            probabilities = self.postprocessor.probabilities(grid, tissue, samples)
        with timer.step("lesions"), ThreadPoolExecutor(1) as beside:
            heatmap, seed = probabilities.heatmap, self.settings.seed
            detections = beside.submit(self.settings.points, heatmap, grid, probabilities.evidence, seed)
            if heatmap.size > LARGE_FRAME_CELLS:  # both at once would take too much memory
                wait([detections])
            lesions = self.postprocessor.lesions(grid, heatmap)
            lesions = mark_cut_lesions(lesions, scan.quality.unreadable, grid)
            return Findings(
                samples=samples,
                probabilities=probabilities.of_samples,
                heatmap=heatmap,
                lesions=lesions,
                detections=detections.result(),
                places=suspicious_places(heatmap, grid, lesions),
                verdict=self.postprocessor.verdict(grid, probabilities, grade_of_lesions(lesions)),
            )

    def _provenance(self, slide: Slide) -> Provenance:
        scout, stages = self.scorer.scout, tuple(self.postprocessor.stages)
        method = "scout" if scout else self.settings.sampler.name
        return Provenance(
            weights=ModelIdentity(**self.model.identity()),
            scout=ModelIdentity(**scout.identity()) if scout else None,
            method=f"{method}+filter" if FILTER in stages else method,
            stages=stages,
            engine=self.scorer.compile().name,
            seen_in_training=self.postprocessor.has_seen(training_fingerprint(slide.path)),
            scan_key=self.scorer.key(slide),
            config=describe(self.settings),
            versions=dict(software_versions()),
        )

    def _model_notes(self, slide: Slide) -> list[Note]:
        notes = list(self.postprocessor.notes)
        if any(model.spec.starter for model in self.scorer.models):
            notes.append(Note("starter_weights"))
        if any(model.spec.lacks_calibration for model in self.scorer.models):
            notes.append(Note("not_calibrated"))
        elif self.scorer.scout is self.model and not self.postprocessor.calibration:
            notes.append(Note("not_calibrated_on_slides"))
        if self._enlarges_views(slide):
            notes.append(Note("views_enlarged", {"model_mpp": self._finest_mpp, "mpp": slide.mpp}))
        return notes

    def _measured_accuracy(self, slide: Slide, verdict: Verdict) -> MeasuredAccuracy | None:
        """The model's measured accuracy, if this detection ran as the measurement did."""
        tissue = self.settings.tissue
        as_measured = (
            self.scorer.scout is self.model
            and self.postprocessor.threshold == self.model.spec.lesion_threshold
            and verdict.graded_by == "size"
            and not self._enlarges_views(slide)
            # Other finders drop pale tumour unseen. A result already says when the user chose the area.
            and (tissue == StainedTissue() or isinstance(tissue, MaskTissue | RegionTissue))
        )
        return self.model.spec.accuracy if as_measured else None

    def _enlarges_views(self, slide: Slide) -> bool:
        return slide.mpp > self._finest_mpp * NOTED_ENLARGEMENT

    @property
    def _finest_mpp(self) -> float:
        return min(view.mpp for view in self.model.spec.views)


def _content_hash(model: Model) -> str:
    """Of the model as it is in memory, which may differ from its file."""
    description = json.dumps([model.spec, model.stages], default=vars).encode()
    files = (content for network in model.networks.values() for content in network.values())
    return hashlib.sha256(b"".join([description, *files])).hexdigest()
