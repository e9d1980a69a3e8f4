"""Cutting labelled patches from a data set."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import shapely
from shapely import MultiPolygon

from nodescout.annotations.outlines import covered_share, polygons_of, rasterize
from nodescout.core.errors import NodeScoutError
from nodescout.core.geometry import Array, Grid, Mask, Points, View
from nodescout.core.parallel import batched_thread_map
from nodescout.data.dense_labels import NORMAL, TILE_PX, TUMOR, UNKNOWN
from nodescout.data.patch import Finish, Made, Patch
from nodescout.data.points import PointRule
from nodescout.data.records import TEST, SlideRecord, SlideSource
from nodescout.data.review_points import review_points
from nodescout.data.sources.mixture import Mixture
from nodescout.data.sources.reviews import ReviewedSlide, Reviews
from nodescout.data.sources.stored_shards import StoredShards
from nodescout.data.sources.tile_folder import TileFolder, without_leaks
from nodescout.models.spec import ModelSpec
from nodescout.slides.identity import training_fingerprint
from nodescout.slides.reader import Slide, tile_order
from nodescout.slides.tissue.finders import TissueFinder

log = logging.getLogger(__name__)

DataSource = SlideSource | TileFolder


class PatchGroup(Protocol):
    """What is cut, cached and split as a whole: a slide, or a batch of tiles."""

    @property
    def name(self) -> str: ...

    @property
    def split(self) -> str: ...

    @property
    def fingerprints(self) -> list[str]: ...

    def inputs(self) -> Any:
        """JSON-like content that changes whenever the group's own files or labels do."""

    def patches(self, finish: Finish[Made]) -> Iterator[Made]: ...


@dataclass(frozen=True)
class Cutting:
    """Every setting that decides which patches a slide gives."""

    views: Sequence[View]
    min_tumor_share: float
    points: PointRule
    tissue: TissueFinder
    label_views: Sequence[View] | None = None  # the squares that are labelled, if not the views
    dense: bool = False  # slides give larger tiles, with masks

    @classmethod
    def of(cls, spec: ModelSpec, points: PointRule, tissue: TissueFinder) -> Self:
        return cls(spec.views, spec.min_tumor_share, points, tissue, spec.label_views, spec.is_scout)

    @property
    def slide_views(self) -> Sequence[View]:
        return [View(self.views[0].mpp, TILE_PX)] if self.dense else self.views

    def view_labels(self, grid: Grid, tumor: MultiPolygon, points_px: Points) -> Mask:
        """Whether each view of each point is tumour, with a row for each point."""
        frame = grid.width_px, grid.height_px
        shares = np.stack(
            [
                covered_share(tumor, points_px, view.side_um / grid.mpp, frame)
                for view in self.label_views or self.views
            ],
            axis=1,
        )
        return (shares >= self.min_tumor_share) & (shares > 0)

    def cut(
        self,
        slide: Slide,
        tumor: MultiPolygon,
        exhaustive: bool,
        points_px: Points,
        kinds: Array,
        labels: Mask,
        finish: Finish[Made],
    ) -> Iterator[Made]:
        origin = training_fingerprint(slide.path)

        def patch(index: int) -> Made:
            pixels = slide.read_views(points_px[index], self.slide_views, threads=1)[0]
            x, y = points_px[index].tolist()
            mask = self._mask(slide.grid, tumor, exhaustive, x, y) if self.dense else None
            return finish(Patch(pixels, tuple(labels[index].tolist()), str(kinds[index]), x, y, origin, mask))

        return batched_thread_map(patch, tile_order(points_px))

    def _mask(self, grid: Grid, tumor: MultiPolygon, exhaustive: bool, x: int, y: int) -> Array:
        pixel = self.views[0].mpp / grid.mpp
        offsets = (np.arange(TILE_PX) + 0.5 - TILE_PX / 2) * pixel
        left, top, side = x - TILE_PX / 2 * pixel, y - TILE_PX / 2 * pixel, TILE_PX * pixel
        near = polygons_of(shapely.clip_by_rect(tumor, left, top, left + side, top + side))
        mask = np.full((TILE_PX, TILE_PX), NORMAL if exhaustive else UNKNOWN, np.uint8)
        mask[rasterize(near, (TILE_PX, TILE_PX), pixel, (left, top))] = TUMOR
        # Past the frame, the pixels are a mirror image that the outlines do not follow.
        mask[(y + offsets < 0) | (y + offsets > grid.height_px)] = UNKNOWN
        mask[:, (x + offsets < 0) | (x + offsets > grid.width_px)] = UNKNOWN
        return mask


@dataclass(frozen=True)
class SlidePatches:
    record: SlideRecord
    cutting: Cutting

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def split(self) -> str:
        return str(self.record.split)

    @property
    def fingerprints(self) -> list[str]:
        return [self.record.fingerprint]

    def inputs(self) -> Any:
        return self.record.inputs(), self.cutting.tissue.inputs(self.record.path)

    def patches(self, finish: Finish[Made]) -> Iterator[Made]:
        record, cutting = self.record, self.cutting
        # Seeded by the slide alone, so that every model and training seed is compared on the same points.
        rng = np.random.default_rng(int(record.fingerprint, 16))
        with record.open() as slide:
            tumor = record.truth(slide)
            points, kinds = cutting.points.draw(
                slide.grid, cutting.tissue(slide, slide.overview()).mask, tumor, rng
            )
            labels = cutting.view_labels(slide.grid, tumor, points)
            kept = cutting.points.kept(
                np.asarray(labels.any(axis=1)), not tumor.is_empty, record.exhaustive, rng
            )
            yield from cutting.cut(
                slide, tumor, record.exhaustive, points[kept], kinds[kept], labels[kept], finish
            )


@dataclass(frozen=True)
class ReviewPatches(SlidePatches):
    """The places of a slide that its review speaks for."""

    review: ReviewedSlide

    def inputs(self) -> Any:
        return self.record.inputs(), self.review.inputs()

    def patches(self, finish: Finish[Made]) -> Iterator[Made]:
        # Verdicts are about small places, so a scout gets more of them in place of larger tiles.
        cutting, review = replace(self.cutting, dense=False), self.review
        rng = np.random.default_rng(int(self.record.fingerprint, 16))
        points, kinds = review_points(review, cutting.points.max_per_kind, rng)
        labels = cutting.view_labels(review.result.grid, review.tumor, points)
        # A view that holds too little tumour to count as tumour is not known to be normal.
        doubtful = shapely.union(review.tumor, review.outcome.undecided)
        touched = replace(cutting, min_tumor_share=0).view_labels(review.result.grid, doubtful, points)
        kept = np.where(kinds == "tumor", labels.any(axis=1), ~touched.any(axis=1))
        with self.record.open() as slide:
            yield from cutting.cut(
                slide, review.tumor, False, points[kept], kinds[kept], labels[kept], finish
            )


def patch_groups(source: DataSource, cutting: Cutting, for_training: bool = False) -> Sequence[PatchGroup]:
    if isinstance(source, TileFolder):
        groups = source.groups(cutting.views)
        return without_leaks(groups) if for_training else groups
    if isinstance(source, Reviews):
        return [ReviewPatches(each.record, cutting, each) for each in source.reviewed]
    if isinstance(source, Mixture):
        sources = [each.source for each in source.sources()]
        groups_of_all: list[PatchGroup] = []
        for each in sources:
            if isinstance(each, StoredShards):
                raise NodeScoutError(f"{source.path} lists shards, and this step reads only slides or tiles.")
            groups_of_all += patch_groups(each, cutting, for_training)
        return groups_of_all
    records = source.records()
    if bare := [record.name for record in records if not record.is_outlined and record.split != TEST]:
        log.info("%d tumour slides have no annotation and give no patches, such as %s.", len(bare), bare[0])
    return [SlidePatches(record, cutting) for record in records if record.is_outlined]
