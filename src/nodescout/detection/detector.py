"""One slide, from pixels to findings."""

import platform
from dataclasses import fields
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from nodescout.detection.interpreter import Interpreter
from nodescout.detection.settings import DetectionSettings
from nodescout.detection.stopwatch import Stopwatch
from nodescout.engines.scoring import score_points
from nodescout.errors import NodeScoutError, require
from nodescout.files import digest, fingerprint
from nodescout.findings.heatmap import examined
from nodescout.findings.lesions import Lesion, find_lesions
from nodescout.findings.result import SlideResult
from nodescout.geometry import Pixels, Points, Scores
from nodescout.models.saved import FILTER, PATCH, Model
from nodescout.reports.saved_result import FORMAT, SUMMARY, SavedResult
from nodescout.sampling.samples import Samples, Scene
from nodescout.settings import describe
from nodescout.slides.reader import Slide
from nodescout.slides.source import GLASS
from nodescout.version import __version__

NOTED_ENLARGEMENT = 1.1  # scanners differ by less than this at one magnification
SURELY_TISSUE = 190  # a green level darker than any glass
LIBRARIES = "numpy", "openslide-python", "openvino", "torch"


class Detector:
    """Compiles a model once, for any number of slides."""

    def __init__(self, model: Model, settings: DetectionSettings, earlier: Path | None = None) -> None:
        """`earlier` is an output folder whose scores are reused wherever they would come out the same."""
        require(earlier is None or earlier.is_dir(), f"{earlier} is not a folder of results.")
        self.model, self.settings, self.earlier = model, settings, earlier
        self.engine = settings.engine.open(model)
        self.interpreter = Interpreter(model, settings)

    def scan(self, slide: Slide, timed: Stopwatch) -> tuple[Scene, Samples]:
        """Finds the tissue, and scores the points that the sampler asks for."""
        spec = self.model.spec

        def read(points_px: Points) -> Pixels:
            pixels = slide.read_views(points_px, spec.views, threads=1)
            # An omitted tile is glass, unless a coarser level shows tissue there: then pixels were lost.
            blank = (pixels[:, :, ::16, ::16] == GLASS).all(axis=(2, 3, 4)).any(axis=1)
            for x, y in points_px[blank & (overview[*slide.grid.cells(points_px), 1] < SURELY_TISSUE)]:
                raise NodeScoutError(
                    f"{slide.path} lacks the tiles of its tissue near x={x}, y={y}. Copy or scan it again."
                )
            return pixels

        def score(points_px: Points) -> Scores:
            with timed("scoring"):
                return score_points(self.engine, read, points_px, slide.path.name) + np.float32(
                    spec.score_offset
                )

        with timed("tissue"):
            overview = slide.overview()
            scene = Scene(slide.grid, self.settings.tissue(overview), overview, spec.reach_um)
        if self.earlier and (self.earlier / slide.path.stem / SUMMARY).exists():
            result = SavedResult(self.earlier / slide.path.stem)
            if result.summary.get("scan_key") == scan_key(self.model, self.settings, slide):
                return scene, result.samples()
        with timed("sampling"):
            return scene, self.settings.sampler(scene, score, self.settings.seed)

    def __call__(self, slide: Slide) -> SlideResult:
        timed, grid, settings, interpreter = Stopwatch(), slide.grid, self.settings, self.interpreter
        scene, samples = self.scan(slide, timed)
        with timed("filter"):
            probabilities = interpreter.probabilities(grid, samples)
        with timed("heatmap"):
            heatmap = interpreter.heatmap(grid, scene.tissue, samples, probabilities)
            examined_cells = np.count_nonzero(examined(grid, scene.tissue, samples.points_px, scene.reach_um))
        with timed("lesions"):
            lesions = find_lesions(heatmap, grid, settings.threshold or self.model.spec.lesion_threshold)
            detections = settings.points(heatmap, grid, probabilities, settings.seed)
            verdict = interpreter.verdict(
                grid, probabilities, heatmap, lesions[0].grade if lesions else "negative"
            )

        tissue_cells = int(np.count_nonzero(scene.tissue))
        summary = {
            "format": FORMAT,
            "slide": str(slide.path.resolve()),
            "status": "ok" if len(samples) else "no_tissue",
            **(verdict if len(samples) else dict.fromkeys(verdict)),
            "tissue_mm2": tissue_cells * grid.cell_mm2,
            "tumor_mm2": float(sum(lesion.area_mm2 for lesion in lesions)),
            "unread_mm2": 0.0,  # a slide with a tile that cannot be read fails as a whole
            "examined_fraction": examined_cells / max(1, tissue_cells),
            "notes": slide.notes + interpreter.notes + self._notes(slide, samples, lesions, verdict),
            "points": len(samples),
            "rounds": int(samples.rounds.max(initial=0)),
            "round_limit_reached": samples.capped,
            "lesions": [_lesion_summary(lesion) for lesion in lesions],
            "seconds": timed.seconds,
            **self._provenance(slide),
        }
        return SlideResult(
            summary,
            grid,
            scene.overview,
            scene.tissue,
            np.zeros_like(scene.tissue),
            samples,
            probabilities,
            heatmap,
            lesions,
            detections,
        )

    def _provenance(self, slide: Slide) -> dict[str, Any]:
        model, identity = self.model, fingerprint(slide.path)
        return {
            "mpp": slide.mpp,
            "width_px": slide.width_px,
            "height_px": slide.height_px,
            "fingerprint": identity,
            "seen_in_training": self.interpreter.has_seen(identity),
            "scan_key": scan_key(model, self.settings, slide),
            "weights": model.identity(),
            "method": self.settings.sampler.name + "+filter" * (FILTER in self.interpreter.stages),
            "stages": list(self.interpreter.stages),
            "engine": self.engine.name,
            "config": describe(self.settings),
            "versions": _versions(),
        }

    def _notes(
        self, slide: Slide, samples: Samples, lesions: list[Lesion], verdict: dict[str, Any]
    ) -> list[str]:
        finest = min(view.mpp for view in self.model.spec.views)
        notes = {
            f"The model needs {finest:g} mpp and the slide has {slide.mpp:.3g}, so views were enlarged.": (
                slide.mpp > finest * NOTED_ENLARGEMENT
            ),
            f"By size alone, the grade would be {verdict['grade_by_size']}.": verdict["grade"]
            != verdict["grade_by_size"],
            "The limit on rounds ended sampling before it converged.": samples.capped,
            "The largest deposit is close to the size limit between two grades.": lesions
            and lesions[0].near_limit,
            "ITC is graded by size alone: a heatmap cannot count 200 cells.": lesions
            and lesions[0].grade == "itc",
        }
        return [note for note, applies in notes.items() if applies]


def scan_key(model: Model, settings: DetectionSettings, slide: Slide) -> str:
    """Equal for two results whose samples.csv would be equal."""
    scorer = model.network_hash(PATCH), sorted(model.networks[PATCH]), model.spec.score_offset
    return digest([__version__, scorer, settings.scanning(), fingerprint(slide.path), slide.mpp])


def _lesion_summary(lesion: Lesion) -> dict[str, Any]:
    plain = {field.name: getattr(lesion, field.name) for field in fields(lesion) if field.name != "outline"}
    return plain | {"bounds_px": lesion.outline.bounds}


@cache
def _versions() -> dict[str, str]:
    return {"nodescout": __version__, "python": platform.python_version()} | {
        name: metadata.version(name) for name in LIBRARIES
    }
