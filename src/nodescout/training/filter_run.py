"""Training the slide filter on shards cut from detection results."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from nodescout.aggregators.score_windows import PAPER, WINDOW_CELLS, ScoreWindows
from nodescout.core.errors import require
from nodescout.core.geometry import Array
from nodescout.data.datamodule import ShardDataModule
from nodescout.data.prepare import cut_shards, log_counts, require_both_classes
from nodescout.data.records import SlideRecord, assign_splits
from nodescout.data.shards import Sample
from nodescout.models.filter_network import FILTER_NETWORKS, FilterNetwork, NeighbourFilter
from nodescout.models.graphs import fp32_graph
from nodescout.models.saved import FILTER, Model
from nodescout.models.weights import weight_files
from nodescout.results.saved_result import SavedResult
from nodescout.training.filter_check import calibrate_and_check
from nodescout.training.fitting import Fitting, fit
from nodescout.training.held_out import report_check
from nodescout.training.modules import FilterModule
from nodescout.training.slide_scans import SlideScans, tumor_cells, with_stage
from nodescout.training.tracking import Run

ENTRY = np.dtype([("cell", "<u2"), ("score", "<f4")])  # windows are nearly empty, so they are stored sparse


@dataclass(frozen=True)
class SlideWindows:
    """One slide's windows, each labelled by whether its own point lies in tumour."""

    record: SlideRecord
    result: SavedResult
    limits: tuple[int | None, int | None]  # on the normal and the tumour windows that go into shards

    def inputs(self) -> Any:
        return self.record.inputs(), self.result.record.provenance.scan_key

    def samples(self) -> Iterator[Sample]:
        grid, samples = self.result.grid, self.result.samples()
        labels = tumor_cells(self.record, self.result)[grid.cells(samples.points_px)]
        windows, rng = ScoreWindows(grid, samples), np.random.default_rng(0)
        for label in (0, 1) if self.record.exhaustive else (1,):
            for index in rng.permutation(np.flatnonzero(labels == label))[: self.limits[label]].tolist():
                window = windows([index]).ravel()
                cells = np.flatnonzero(window)
                entries = np.empty(len(cells), ENTRY)
                entries["cell"], entries["score"] = cells, window[cells]
                yield {
                    "window.bin": entries.tobytes(),
                    "json": {"label": label, "kind": ("normal", "tumor")[label]},
                }


@dataclass(frozen=True)
class SlideFilterModel:
    valid_share: float = 0.2  # of the slides: they are held out, to check whether it helps
    flips_and_turns: bool = True
    network: str = PAPER
    tumor_per_slide: int | None = None  # windows, at most
    normal_per_slide: int | None = None

    def __post_init__(self) -> None:
        require(self.network in FILTER_NETWORKS, f"model.network={self.network} is not neighbours or paper.")
        for name in "tumor_per_slide", "normal_per_slide":
            require(getattr(self, name) is None or getattr(self, name) > 0, f"model.{name} must be above 0.")

    def decode(self, sample: Sample, rng: np.random.Generator | None) -> tuple[Array, list[int]]:
        entries = np.frombuffer(sample["window.bin"], ENTRY)
        window = np.zeros((WINDOW_CELLS, WINDOW_CELLS), np.float32)
        window.ravel()[entries["cell"]] = entries["score"]
        if rng and self.flips_and_turns:
            for _ in range(2):  # rolling by one puts the point back on its cell
                window = (np.roll(window[::-1], 1, axis=0) if rng.integers(2) else window).T
            window = window.T if rng.integers(2) else window
        return window, [sample["json"]["label"]]

    def train(self, data: SlideScans, fitting: Fitting, run: Run) -> tuple[Model, dict[str, float]]:
        # Under a guiding scout, the filter is judged with the two models averaged.
        data = replace(data, settings=replace(data.settings, slide_filter=True, force_stages=True))
        records = [replace(record, split=None) for record in data.for_fitting() if record.is_outlined]
        scanned = data.scanned(assign_splits(records, self.valid_share))
        require(
            any(result.record.points for _, result in scanned),
            "A scout alone scores no points to filter. Pass weights= a patch model, or sampler=adaptive.",
        )
        limits = self.normal_per_slide, self.tumor_per_slide
        slides = [SlideWindows(record, result, limits) for record, result in scanned]
        jobs = [(slide.record, slide.inputs(), slide.samples) for slide in slides]
        shards = cut_shards(jobs, {"window_cells": WINDOW_CELLS, "per_slide": limits}, data.cache)
        require_both_classes(shards)
        log_counts(shards)
        shards.write_manifest(run.folder)

        torch.manual_seed(fitting.seed)
        network = FILTER_NETWORKS[self.network]()
        module = FilterModule(network, fitting.loss, fitting.optimizer_config)
        windows = ShardDataModule(shards.held_in_memory(), self.decode, fitting.loader, fitting.seed)
        with _threads_for(network):
            metrics = fit(module, windows, fitting, run)
            postprocessor = data.postprocessor_before(FILTER)
            offset, check = calibrate_and_check(network, data, postprocessor, scanned)
        if isinstance(network, NeighbourFilter):
            network.offset.fill_(offset)
        example = np.zeros((WINDOW_CELLS, WINDOW_CELLS), np.float32)
        files = weight_files(network.state_dict()) | fp32_graph(network, example)
        model = with_stage(FILTER, postprocessor, scanned, {"network": self.network}, check)
        return replace(model, networks=model.networks | {FILTER: files}), metrics | report_check(
            FILTER, check
        )


@contextmanager
def _threads_for(network: FilterNetwork) -> Iterator[None]:
    """Our own network is too small to share out. On a busy machine, its threads would wait for each other."""
    usual = torch.get_num_threads()
    torch.set_num_threads(1 if isinstance(network, NeighbourFilter) else usual)
    try:
        yield
    finally:
        torch.set_num_threads(usual)
