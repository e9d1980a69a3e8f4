"""Asks a scout's checker about the spots at which the scout is suspicious, but not sure.

The checker is a larger network, which learnt from other pictures before it saw tissue, so its mistakes are
not the scout's. It sees one view of each such spot, and its answer moves the scout's map up or down there.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from nodescout.core.geometry import Array, Mask, Pixels, Scores
from nodescout.engines.engine import Engine, EngineChoice
from nodescout.engines.on_first_use import CompiledOnFirstUse
from nodescout.engines.tiles import smoothed_tile, square_at
from nodescout.models.saved import CHECKER, CHECKER_RULE, Model
from nodescout.quality.measures import finest_focus
from nodescout.sampling.scout_map import PLACE_STEPS, spread

MIN_FOCUS = 0.3  # real scans measure 0.3 to 0.6, and about 0.2 under blur that still counts as read


@dataclass(frozen=True)
class CheckerRule:
    """When a checker is asked, and what its answer does. All are log-odds, with no offset."""

    suspicious: float  # a spot is where the scout's smoothed map reaches this
    sure: float  # a spot that reaches this anywhere is not checked, so a large tumour costs nothing
    neutral: float  # the checker's answer that changes nothing
    weight: float  # on its difference from that
    max_change: float  # either way, so that it neither erases a clear lesion nor widens an outline much

    @classmethod
    def of(cls, scout: Model) -> "CheckerRule":
        return cls(**json.loads(scout.networks[CHECKER][CHECKER_RULE]))

    def moved_by(self, change: float) -> "CheckerRule":
        """The rule for a scout whose threshold is this much higher."""
        return replace(self, suspicious=self.suspicious + change, sure=self.sure + change)

    def is_unsure(self, scores: Array) -> Mask:
        return (self.suspicious <= scores) & (scores < self.sure)

    def changes(self, answers: Scores, views: Pixels) -> Scores:
        """Blur makes tumour look benign to a checker, so on a soft view it may only raise the map."""
        changes = np.clip(self.weight * (answers - self.neutral), -self.max_change, self.max_change)
        for number in np.flatnonzero(changes < 0):
            if finest_focus(views[number, 0]) < MIN_FOCUS:
                changes[number] = 0
        return changes


def open_checker(scout: Model) -> Engine:
    """It is saved as a graph alone, and has little to do, so it runs on the CPU whatever the scout does."""
    return EngineChoice("openvino").open(scout, CHECKER)


class CheckedEngine:
    """Takes tiles and gives maps, as the engine that it wraps does."""

    def __init__(self, engine: Engine, scout: Model, steps: int) -> None:
        """A tile has `steps` answers a side."""
        self.engine, self.steps, self.rule = engine, steps, CheckerRule.of(scout)
        self.name, self.hardware, self.batch_size = engine.name, engine.hardware, engine.batch_size
        self._checker = CompiledOnFirstUse(lambda _: open_checker(scout))

    def __call__(self, batch: Array) -> Scores:
        answers = self.engine(batch).reshape(-1, self.steps, self.steps)
        for tile, tile_answers in zip(batch, answers, strict=True):
            smooth = smoothed_tile(tile_answers)
            if places := list(places_to_check(smooth, unsure_spots(smooth, self.rule))):
                views = np.stack([square_at(tile, row, column, 1) for row, column in places])
                rows, columns = np.transpose(places)
                changes = self.rule.changes(self._checker(views), views)
                tile_answers += spread(changes, (rows, columns), smooth.shape)
        return answers.ravel()


def unsure_spots(smooth: Array, rule: CheckerRule) -> Mask:
    """The steps of each suspicious spot that is nowhere sure."""
    suspicious = smooth >= rule.suspicious
    if not suspicious.any():
        return suspicious
    _, spots = cv2.connectedComponents(suspicious.view(np.uint8))
    return suspicious & ~np.isin(spots, spots[smooth >= rule.sure])


def places_to_check(smooth: Array, wanted: Mask) -> Iterator[tuple[int, int]]:
    """The highest wanted step, and so on with those that are at least a place away from all before."""
    left_over, reach = np.where(wanted, smooth, -np.inf), PLACE_STEPS - 1
    while np.isfinite(left_over.flat[highest := int(left_over.argmax())]):
        row, column = divmod(highest, smooth.shape[1])
        left_over[
            max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1
        ] = -np.inf
        yield row, column
