"""Runs a scout only where its gate is in doubt.

Fat, stroma and much lymphoid tissue are plainly benign, and a network of a seventh of the scout's cost can
tell. The gate's map of a tile is smoothed, as the scout's will be. Where that reaches the gate's level, and
two steps around, the answers are the scout's. Elsewhere the gate's stand, so only the scout calls a lesion.
"""

import json
import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from nodescout.core.geometry import Array, Mask, Scores
from nodescout.engines.engine import Engine
from nodescout.engines.on_first_use import CompiledOnFirstUse
from nodescout.engines.tiles import smoothed_tile, square_at
from nodescout.models.saved import GATE, GATE_LEVEL, Model

WINDOW_STEPS = 8  # answers a side
MAX_WINDOWS = 9  # more cost as much as the whole tile, since each repeats its rim
AROUND_STEPS = 2  # as far as smoothing reaches
BELOW_THRESHOLD = 2.0  # in log-odds: the gate never decides anything nearer to the threshold than this


def gate_level(scout: Model, threshold: float | None = None) -> float:
    """The log-odds, with no offset, below which the gate's answer stands."""
    threshold = min(threshold or 1, scout.spec.lesion_threshold)
    highest = math.log(threshold / (1 - threshold)) - scout.spec.score_offset - BELOW_THRESHOLD
    return min(json.loads(scout.networks[GATE][GATE_LEVEL]), highest)


class GatedEngine:
    """Takes tiles and gives maps, as a scout's own engine does."""

    def __init__(self, gate: Engine, scout_for: Callable[[int], Engine], steps: int, level: float) -> None:
        """`scout_for` compiles the scout for a side in pixels. A tile has `steps` answers a side."""
        self.gate, self.steps, self.level = gate, steps, level
        self.name, self.hardware, self.batch_size = gate.name, gate.hardware, gate.batch_size
        self._scout = CompiledOnFirstUse(scout_for)

    def __call__(self, batch: Array) -> Scores:
        answers = self.gate(batch).reshape(-1, self.steps, self.steps)
        in_doubt = np.stack([doubtful(each, self.level) for each in answers])
        if self.hardware != "CPU":  # a GPU gains nothing from small squares
            return np.where(in_doubt.ravel(), self._scout(batch), answers.ravel())
        for tile, tile_answers, wanted in zip(batch, answers, in_doubt, strict=True):
            np.copyto(tile_answers, self._look(tile, wanted), where=wanted)
        return answers.ravel()

    def _look(self, tile: Array, wanted: Mask) -> Array:
        """The scout's map of a tile. It is filled at least where it is wanted."""
        corners = list(windows_over(wanted))
        if len(corners) > MAX_WINDOWS:
            return self._scout(tile[None]).reshape(wanted.shape)
        answers = np.zeros(wanted.shape, np.float32)
        for row, column in corners:
            window = square_at(tile, row, column, WINDOW_STEPS)[None]
            box = np.s_[row : row + WINDOW_STEPS, column : column + WINDOW_STEPS]
            answers[box] = self._scout(window).reshape(WINDOW_STEPS, WINDOW_STEPS)
        return answers


def doubtful(answers: Array, level: float) -> Mask:
    """The steps of a gate's map at which the scout must answer."""
    passed = smoothed_tile(answers) >= level
    return cv2.dilate(passed.view(np.uint8), np.ones((2 * AROUND_STEPS + 1,) * 2, np.uint8)) > 0


def windows_over(wanted: Mask) -> Iterator[tuple[int, int]]:
    """The top left steps of few windows that lie within a square tile, and cover its wanted steps."""
    left_over, last = wanted.copy(), len(wanted) - WINDOW_STEPS
    while left_over.any():
        first_row, first_column = divmod(int(left_over.argmax()), len(wanted))
        row = min(first_row, last)
        # Of the windows that hold the first wanted step, the one that holds most others.
        lowest = max(first_column - WINDOW_STEPS + 1, 0)
        counts = left_over[row : row + WINDOW_STEPS, lowest : first_column + WINDOW_STEPS].sum(axis=0)
        column = lowest + int(np.convolve(counts, np.ones(WINDOW_STEPS, int), "valid").argmax())
        left_over[row : row + WINDOW_STEPS, column : column + WINDOW_STEPS] = False
        yield row, column
