"""The DMC paper's adaptive sampler (its Algorithm 1). Lengths are in cells of the 1.25x grid.

Where it departs from the paper, or fills a gap in it:

- It steers on blocks of 4 x 4 cells, with at most one new point a block each round, which is 16 times less
  map work. Points still fall on cells.
- Halton points are laid over the tissue row by row, so that none is wasted on glass.
- Interpolation never bridges glass, since two nodes say nothing about each other.
- The gradient is Sobel's, as change per cell. The density radius is strict, and 2-means is solved exactly.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from nodescout.core.clustering import two_means
from nodescout.core.errors import require
from nodescout.core.geometry import Array, Mask, Points
from nodescout.sampling.grid import covering_points
from nodescout.sampling.samples import SamplerInput, Samples, Scorer
from nodescout.sampling.state import BLOCK, SamplingState, first_distinct
from nodescout.sampling.superpixels import border_cells, superpixels
from nodescout.sampling.tissue_index import GLASS

NEIGHBOURHOOD = 16 // BLOCK  # the paper's 16 x 16 cells, in blocks
DRAWS_PER_POINT = 10  # how far along the Halton sequence a round looks


@dataclass(frozen=True)
class AdaptiveSampler:
    cover_tissue: bool = False  # start from points that put all tissue inside some view, not the paper's
    points_per_round: int = 2000  # N_A
    max_rounds: int = 100  # T
    superpixel_cells: int = 1000  # A
    compactness: float = 20.0
    border_spacing_cells: int = 60  # d
    gradient_cap: float = 0.3  # on f_grad
    edge_threshold: float = 0.03  # T_grad
    density_radius_cells: int = 8  # epsilon
    density_limit: float = 1.0  # T_rho
    suspect_score: float = -1.0  # T_f
    suspect_gradient: float = 0.1  # T_g

    def __post_init__(self) -> None:
        for name in (
            "points_per_round",
            "max_rounds",
            "superpixel_cells",
            "compactness",
            "density_radius_cells",
        ):
            require(getattr(self, name) > 0, f"sampler.{name} must be above 0.")

    @property
    def name(self) -> str:
        return "auto" if self.cover_tissue else "adaptive"

    def __call__(self, inputs: SamplerInput, score: Scorer, seed: int) -> Samples:
        if not inputs.tissue.any():
            return Samples()
        state = SamplingState(inputs, score, seed)
        labels = self.segment(inputs, state)
        enabled = np.ones(len(labels), bool)
        points, density = self.first_points(inputs, state, labels), 0.0
        for _ in range(self.max_rounds):
            state.add_round(points)
            field, gradient = state.maps(state.samples.scores)
            if density > self.density_limit or not (enabled & state.open_blocks()).any():
                enabled = self.undersampled_suspects(state, labels, field, gradient)
            points = state.points_in(self.propose(state, gradient, enabled & state.open_blocks()))
            if not len(points):
                return state.samples
            density = state.local_density(points, self.density_radius_cells)
        return replace(state.samples, capped=True)

    def segment(self, inputs: SamplerInput, state: SamplingState) -> Array:
        rows, columns = state.index.shape
        picture = np.asarray(
            cv2.resize(inputs.overview, (columns, rows), interpolation=cv2.INTER_LINEAR), np.uint8
        )
        return superpixels(state.index, picture, self.superpixel_cells / BLOCK**2, self.compactness)

    def first_points(self, inputs: SamplerInput, state: SamplingState, labels: Array) -> Points:
        """Regular points on superpixel borders, and case 1: Halton points anywhere on tissue."""
        if self.cover_tissue:
            return covering_points(inputs, inputs.reach_um)
        regular = border_cells(state.index, labels, max(1, round(self.border_spacing_cells / BLOCK)))
        anywhere = state.halton.draw(state.open_blocks(), DRAWS_PER_POINT * self.points_per_round)
        return state.points_in(
            first_distinct(np.concatenate([regular, anywhere]), len(regular) + self.points_per_round)
        )

    def propose(self, state: SamplingState, gradient: Array, allowed: Mask) -> Array:
        """Case 3 where the gradient map shows edges among the allowed blocks, else case 2."""
        drawn = state.halton.draw(allowed, DRAWS_PER_POINT * self.points_per_round)
        edge_level = min(float(np.mean(two_means(gradient))), self.gradient_cap)  # f_grad
        on_edge = allowed & (gradient > edge_level)
        if edge_level > self.edge_threshold and on_edge[drawn].any():
            return self.along_edges(state, drawn, on_edge)
        return self.steepest_nearby(state, drawn, gradient, allowed)

    def along_edges(self, state: SamplingState, drawn: Array, on_edge: Mask) -> Array:
        """Halton points that lie on an edge; if too few do, more from the neighbourhoods of those."""
        chosen = first_distinct(drawn[on_edge[drawn]], self.points_per_round)
        nearby = state.rng.permutation(_neighbourhoods(state, chosen).ravel())
        return first_distinct(
            np.concatenate([chosen, nearby[(nearby != GLASS) & on_edge[nearby]]]), self.points_per_round
        )

    def steepest_nearby(self, state: SamplingState, drawn: Array, gradient: Array, allowed: Mask) -> Array:
        """Halton points, each moved to the steepest block of its neighbourhood."""
        nearby = _neighbourhoods(state, drawn[: self.points_per_round])
        steepest = np.where((nearby != GLASS) & allowed[nearby], gradient[nearby], -1).argmax(axis=1)
        return np.unique(nearby[np.arange(len(nearby)), steepest])

    def undersampled_suspects(
        self, state: SamplingState, labels: Array, field: Array, gradient: Array
    ) -> Mask:
        """Equation 6: the blocks of superpixels with few points, a high score and some slope."""
        # The covering start is in every superpixel, so counting it would leave this stage nothing to do.
        counted = state.samples.points_px[state.samples.rounds > self.cover_tissue]
        points = np.bincount(labels[state.blocks_of(counted)], minlength=labels.max() + 1)
        suspicious = np.bincount(labels, field > self.suspect_score) > 0
        sloping = np.bincount(labels, gradient > self.suspect_gradient) > 0
        return ((points < self.density_limit) & suspicious & sloping)[labels]


def _neighbourhoods(state: SamplingState, blocks: Array) -> Array:
    index = state.index
    rows, columns = np.indices((NEIGHBOURHOOD, NEIGHBOURHOOD)).reshape(2, -1) - NEIGHBOURHOOD // 2
    return index.at(index.rows[blocks, None] + rows, index.columns[blocks, None] + columns)
