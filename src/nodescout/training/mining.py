"""Hard-example mining: a model's worst false alarms on its training slides become new shards.

It takes none from validation or test slides, nor from those that are not exhaustively annotated. Rounds add
up, and any later run with the same data settings draws on them.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from shapely import MultiPolygon

from nodescout.annotations.outlines import covered_share
from nodescout.core.describe import describe
from nodescout.core.errors import require
from nodescout.core.files import digest
from nodescout.core.geometry import Grid, Points, sigmoid
from nodescout.data.cutting import Cutting
from nodescout.data.patch_samples import encode_patch
from nodescout.data.prepare import MINED
from nodescout.data.records import TRAIN, SlideRecord
from nodescout.data.sharded_data import ShardedData
from nodescout.data.shards import Sample, cached_shard_set
from nodescout.results.saved_result import SavedResult
from nodescout.sampling.samples import Samples
from nodescout.sampling.scout_map import best_points
from nodescout.training.slide_scans import SlideScans
from nodescout.training.tumor_proposals import propose_tumor

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mining:
    min_probability: float | None = None  # None: 0.5, or 0 for a scout
    per_slide: int = 200
    margin_um: float = 50.0  # between the widest view and any outline, which is never exact
    tumor_per_slide: int = 80  # places proposed on each positive slide that has no outlines

    def __post_init__(self) -> None:
        require(
            0 <= (self.min_probability or 0) < 1, "mining.min_probability must be at least 0 and below 1."
        )
        require(self.per_slide > 0 and self.margin_um >= 0, "mining.per_slide and margin_um must be above 0.")
        require(self.tumor_per_slide >= 0, "mining.tumor_per_slide must not be negative.")

    def false_alarms(self, grid: Grid, samples: Samples, tumor: MultiPolygon, reach_um: float) -> Points:
        """The highest-scored points that have no annotated tumour in or near any view."""
        order = np.argsort(-samples.scores, kind="stable")
        lowest = 0.5 if self.min_probability is None else self.min_probability
        points = samples.points_px[order[sigmoid(samples.scores[order].astype(float)) > lowest]]
        side_px = (reach_um + 2 * self.margin_um) / grid.mpp
        return points[covered_share(tumor, points, side_px, (grid.width_px, grid.height_px)) == 0][
            : self.per_slide
        ]

    def mine(self, data: SlideScans, cutting: Cutting, shards: ShardedData, out: Path) -> None:
        """Mines the training slides whose normal tissue is known, and proposes tumour on the unoutlined."""
        training = [record for record in data.records if record.split == TRAIN]
        known = [record for record in training if record.is_outlined and record.exhaustive]
        unoutlined = [record for record in training if not record.is_outlined and self.tumor_per_slide]
        require(
            known or unoutlined,
            "No training slide is benign or exhaustively annotated, so no false alarm is certain.",
        )
        if unoutlined:
            propose_tumor(data, unoutlined, self.tumor_per_slide, out)
        if known:
            # A calibrated scout calls about one place on a slide. It has more to learn from its near misses.
            near_misses = data.model.spec.is_scout and self.min_probability is None
            mining = replace(self, min_probability=0.0) if near_misses else self
            mining._add_false_alarms(data, known, cutting, shards)

    def _add_false_alarms(
        self, data: SlideScans, records: list[SlideRecord], cutting: Cutting, shards: ShardedData
    ) -> None:
        folders = {name: each.folder for each in shards.portions if each.folder for name in each.fingerprints}
        total = 0
        for record, result in data.scanned(records):
            folder = (
                folders[record.fingerprint]
                / f"{MINED}{digest([result.record.provenance.scan_key, describe(self)])}"
            )
            total += cached_shard_set(folder, partial(self._samples, record, result, cutting)).count(0)
        log.info(
            "Mined %d false alarms from %d slides. Training with the same data settings uses them.",
            total,
            len(records),
        )

    def _samples(self, record: SlideRecord, result: SavedResult, cutting: Cutting) -> Iterator[Sample]:
        reach_um = max(view.side_um for view in cutting.views)
        grid, samples, tumor = result.grid, result.samples(), record.truth(result)
        if cutting.dense and samples.scout is not None:
            samples = best_points(grid, result.tissue(), samples.scout)
        points = self.false_alarms(grid, samples, tumor, reach_um)
        kinds, labels = np.full(len(points), "mined"), cutting.view_labels(grid, tumor, points)
        with record.open() as slide:
            yield from cutting.cut(slide, tumor, True, points, kinds, labels, encode_patch)
