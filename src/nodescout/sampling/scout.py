"""The scout-guided sampler: asks a second model about the suspicious places of a scout's map.

It spends its budget of points in this order:

1. Evenly spread points, so that the second model can find what the scout passed over.
2. One for every suspicious spot, then more for as long as the spot stays suspicious.
3. Uncertain borders.

`training/second_opinion.py` fits how the two models' scores are joined.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from nodescout.core.errors import require
from nodescout.core.geometry import Array, Mask
from nodescout.sampling.adaptive import AdaptiveSampler
from nodescout.sampling.halton import Halton
from nodescout.sampling.samples import SamplerInput, Samples, Scorer
from nodescout.sampling.scout_map import (
    PLACE_STEPS,
    SPOT_SMOOTHING_UM,
    STEP_UM,
    best_steps,
    joined,
    points_at,
    smoothed,
    steps_of,
)

Steps = tuple[Array, Array]  # rows and columns on the scout's lattice
SPOT_ROUNDS = 1, 2, 4  # how many more points a spot gets in each round, for as long as it stays suspicious
BORDER_ROUNDS = 4


@dataclass(frozen=True)
class ScoutSampler:
    budget: int = 2500  # points on a slide, at most
    suspect_score: float = -1.0  # log-odds above which the map is suspicious
    even_share: float = 0.1  # of the budget, at most
    even_spacing_um: float = 500.0

    def __post_init__(self) -> None:
        require(
            self.budget >= 0 and 0 <= self.even_share <= 1 and self.even_spacing_um > 0,
            "sampler.budget must be at least 0, even_share from 0 to 1, and even_spacing_um above 0.",
        )

    @property
    def name(self) -> str:
        return "scout"

    def __call__(self, inputs: SamplerInput, score: Scorer, seed: int) -> Samples:
        assert inputs.scout is not None
        first = field = smoothed(inputs.scout, SPOT_SMOOTHING_UM)
        samples, unchecked = Samples(scout=inputs.scout), np.isfinite(first)

        def look(rows: Array, columns: Array) -> None:
            nonlocal samples, field
            left = self.budget - len(samples)
            if len(points := points_at(inputs.grid, inputs.tissue, rows[:left], columns[:left])):
                samples = samples.plus_round(points, score(points))
                field = joined(first, first, inputs.grid, samples.points_px, samples.scores)
                unchecked[_around(first.shape, steps_of(inputs.grid, points))] = False

        look(*self.evenly(unchecked, seed))
        for each in SPOT_ROUNDS:
            look(*self.spots(field, unchecked, each))
        for remaining in range(BORDER_ROUNDS, 0, -1):
            rows, columns = self.borders(field, unchecked)
            share = (self.budget - len(samples)) // remaining
            look(rows[:share], columns[:share])
        count, spots = self.label_spots(field)
        checked = np.unique(spots[np.isfinite(first) & ~unchecked])
        return replace(samples, unchecked_spots=count - 1 - int(np.count_nonzero(checked)))

    def evenly(self, tissue: Mask, seed: int) -> Steps:
        """Evenly spread steps, where the second model can find what the scout passed over."""
        rows, columns = np.nonzero(tissue)
        count = min(
            int(self.even_share * self.budget), round(len(rows) * (STEP_UM / self.even_spacing_um) ** 2)
        )
        drawn = np.unique(Halton(rows, np.random.default_rng(seed)).draw(np.ones(len(rows), bool), count))
        return rows[drawn], columns[drawn]

    def spots(self, field: Array, unchecked: Mask, each: int) -> Steps:
        """The highest places of every suspicious spot. Every spot gets one before any gets a second."""
        rows, columns = best_steps(field, unchecked & (field > self.suspect_score))
        spot = self.label_spots(field)[1][rows, columns]
        by_spot = np.argsort(spot, kind="stable")
        turn = np.empty(len(spot), int)
        turn[by_spot] = np.arange(len(spot)) - np.searchsorted(spot[by_spot], spot[by_spot])
        order = np.argsort(turn, kind="stable")[: np.count_nonzero(turn < each)]
        return rows[order], columns[order]

    def borders(self, field: Array, unchecked: Mask) -> Steps:
        """Suspicious places and those beside tumour, nearest to even odds first."""
        beside = cv2.dilate((field > 0).view(np.uint8), np.ones((PLACE_STEPS + 1,) * 2, np.uint8)).view(bool)
        return best_steps(-np.abs(field), unchecked & (beside | (field > self.suspect_score)))

    def label_spots(self, field: Array) -> tuple[int, Array]:
        return cv2.connectedComponents((field > self.suspect_score).view(np.uint8))


@dataclass(frozen=True)
class AutoSampler(AdaptiveSampler):
    """Scout-guided where there is a scout. Otherwise adaptive, from points that cover all the tissue."""

    cover_tissue: bool = True
    budget: int = ScoutSampler.budget

    def __post_init__(self) -> None:
        super().__post_init__()
        ScoutSampler(self.budget)

    @property
    def name(self) -> str:
        return "auto"

    def __call__(self, inputs: SamplerInput, score: Scorer, seed: int) -> Samples:
        sampler = super().__call__ if inputs.scout is None else ScoutSampler(self.budget, self.suspect_score)
        return sampler(inputs, score, seed)


def _around(shape: tuple[int, ...], steps: Steps) -> Steps:
    """The steps that are less than a place away."""
    offsets = np.indices((2 * PLACE_STEPS - 1,) * 2).reshape(2, -1) - (PLACE_STEPS - 1)
    rows, columns = (
        (at[:, None] + by).clip(0, side - 1) for at, by, side in zip(steps, offsets, shape, strict=True)
    )
    return rows, columns
