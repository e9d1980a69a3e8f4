"""The points that stand for a slide's lesions, as FROC scores them."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from nodescout.core.clustering import islands, two_means
from nodescout.core.errors import require
from nodescout.core.geometry import Array, Grid, Mask, Points, logit, sigmoid

POSITIVE = 0.5
RADIUS_UM = 112.5  # the authors': three times FROC's margin
FOREST_ABOVE = 100  # with no more positives than this, the authors cluster them all
CENTRES_APART = 1.0  # in log-odds: closer centres are taken for one population


@dataclass(frozen=True)
class Detections:
    """Points with their probabilities, most probable first."""

    probabilities: Array
    points_px: Points

    def __len__(self) -> int:
        return len(self.probabilities)

    def select(self, chosen: Array) -> "Detections":
        return Detections(self.probabilities[chosen], self.points_px[chosen])


class PointFinder(Protocol):
    def __call__(
        self, probability_map: Array, grid: Grid, sample_probabilities: Array, seed: int
    ) -> Detections:
        """Points for the lesions in a map on the grid, given the scored samples behind it."""


@dataclass(frozen=True)
class PlainPoints:
    """Non-maximum suppression of all peaks above a fixed probability."""

    threshold: float = 0.1  # FROC goes up to 8 false positives a slide, so weak peaks still count
    radius_um: float = RADIUS_UM

    def __post_init__(self) -> None:
        require(
            0 <= self.threshold < 1 and self.radius_um > 0,
            f"{self} needs a threshold from 0 to below 1 and a positive radius_um.",
        )

    def __call__(
        self, probability_map: Array, grid: Grid, sample_probabilities: Array, seed: int
    ) -> Detections:
        return suppress(probability_map, grid, self.threshold, self.radius_um)


@dataclass(frozen=True)
class ForestPoints:
    """The DMC paper's: every peak above a high threshold, and the best few above a low one.

    Both thresholds follow the slide's own scores. Beside a large, certain tumour they come close to 1 and
    would hide smaller ones, so `confident` caps them. Set it to 1 for no cap.
    """

    contamination: float = 0.1
    doubtful_points: int = 10  # how many are kept between the thresholds
    confident: float = 0.9
    radius_um: float = RADIUS_UM

    def __post_init__(self) -> None:
        require(
            0 < self.contamination <= 0.5 and POSITIVE <= self.confident <= 1 and self.radius_um > 0,
            f"{self} needs a contamination up to 0.5, confident from 0.5 to 1 and a positive radius_um.",
        )

    def __call__(
        self, probability_map: Array, grid: Grid, sample_probabilities: Array, seed: int
    ) -> Detections:
        positives = sample_probabilities[sample_probabilities > POSITIVE]
        low, high = np.minimum(self.thresholds(positives, seed), self.confident)
        peaks = suppress(probability_map, grid, POSITIVE, self.radius_um)
        if len(positives) and not len(peaks):  # smoothing has flattened them
            peaks = suppress(probability_map, grid, 0.99 * probability_map.max(), self.radius_um)
        doubtful = (peaks.probabilities > low) & (peaks.probabilities < high)
        kept = (peaks.probabilities >= high) | (doubtful & (np.cumsum(doubtful) <= self.doubtful_points))
        kept[:1] = True
        return peaks.select(kept)

    def thresholds(self, positives: Array, seed: int) -> tuple[float, float]:
        """The low and high probability: the edges of the gap between the two clusters of outlying scores."""
        if len(positives) < 3:
            return POSITIVE, POSITIVE
        outliers = self._outliers(logit(positives), seed)
        lower, upper = two_means(outliers)
        middle = (lower + upper) / 2
        if upper - lower < CENTRES_APART:
            edges = 0.0, middle
        else:
            edges = outliers[outliers <= middle].max(), outliers[outliers > middle].min()
        low, high = sigmoid(np.array(edges))
        return float(low), float(high)

    def _outliers(self, scores: Array, seed: int) -> Array:
        if len(scores) <= FOREST_ABOVE:
            return scores
        from sklearn.ensemble import IsolationForest  # a second to import, which most slides never need

        # The forest's own `contamination` would score every sample twice.
        forest = IsolationForest(random_state=seed).fit(scores[:, None])
        typical = forest.score_samples(scores[:, None])
        outlying = typical < np.quantile(typical, self.contamination)
        return scores[outlying] if outlying.any() else scores


def suppress(probability_map: Array, grid: Grid, threshold: float, radius_um: float) -> Detections:
    """Peaks above the threshold, without those that have a better one nearby.

    A peak never suppresses one in another focus (a connected region above 0.5), however close it is.
    """
    radius = max(1, round(radius_um / grid.cell_um))
    disc = np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    kept = [np.empty((0, 2), int)]
    for top, left, inside in islands(probability_map > threshold, 2 * radius):
        values = probability_map[top:, left:][: len(inside), : inside.shape[1]].astype(np.float32, copy=False)
        peaks = _peaks(values, inside, radius)
        kept.append(peaks[_unsuppressed(peaks, inside & (values > POSITIVE), disc)] + (top, left))
    rows, columns = np.concatenate(kept).T
    found = Detections(probability_map[rows, columns].astype(np.float32), grid.centres(rows, columns))
    return found.select(np.argsort(-found.probabilities, kind="stable"))


def _unsuppressed(peaks: Array, in_focus: Mask, disc: Mask) -> list[int]:
    """The indices of the peaks, given best first, that lie in the disc of no better one that was kept."""
    radius = len(disc) // 2
    foci = cv2.connectedComponents(np.pad(in_focus.view(np.uint8), radius))[1]  # so every window is whole
    near_any, near_own_focus = np.zeros((2, *foci.shape), bool)
    peaks, kept = peaks + radius, []
    for index, (row, column, focus) in enumerate(
        zip(*peaks.T.tolist(), foci[*peaks.T].tolist(), strict=True)
    ):
        if not (near_own_focus if focus else near_any)[row, column]:
            kept.append(index)
            window = np.s_[row - radius : row + radius + 1, column - radius : column + radius + 1]
            near_any[window] |= disc
            if focus:
                near_own_focus[window] |= disc & (foci[window] == focus)
    return kept


def _peaks(values: Array, inside: Mask, radius: int) -> Array:
    """Rows and columns of the local maxima that lie `inside`, best first.

    Saturated scores make plateaus whose rim lies outside the tumour. A plateau offers only its innermost
    cells and, since a wide one may cover several lesions, a lattice of cells well inside it.
    """
    around = np.ones((3, 3), np.uint8)
    level = inside & (values == cv2.dilate(values, around))
    # The padding gives plateaus an edge where the map ends.
    depth = cv2.distanceTransform(np.pad(level.view(np.uint8), 1), cv2.DIST_C, 3)[1:-1, 1:-1].astype(np.int16)
    offered = level & (depth == cv2.dilate(depth, around))
    lattice = np.s_[radius :: 2 * radius, radius :: 2 * radius]
    offered[lattice] |= depth[lattice] > radius
    cells = np.flatnonzero(offered)
    order = np.lexsort((-depth.flat[cells], -values.flat[cells]))
    return np.column_stack(np.unravel_index(cells[order], values.shape))
