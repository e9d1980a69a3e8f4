"""A scout's pass over all the tissue, in large tiles."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from nodescout.core.clustering import islands
from nodescout.core.geometry import Array, Mask, Pixels
from nodescout.core.parallel import thread_map
from nodescout.engines.checked import CheckedEngine
from nodescout.engines.engine import Engine, EngineChoice
from nodescout.engines.gated import GatedEngine
from nodescout.engines.scoring import score_items
from nodescout.engines.tiles import side_px
from nodescout.models.saved import GATE, PATCH, Model
from nodescout.models.spec import SCOUT_STRIDE_PX, SCOUT_VIEW
from nodescout.quality.inspection import Inspection
from nodescout.sampling.scout_map import STEP_CELLS, on_steps
from nodescout.slides.reader import Slide

TILE_STEPS = 32  # outputs a side. Larger tiles repeat less at their rims, but take in more glass
PX_PER_CELL = SCOUT_STRIDE_PX // STEP_CELLS
RIM_CELLS = (SCOUT_VIEW.size_px - SCOUT_STRIDE_PX) // 2 // PX_PER_CELL
TILE_CELLS = side_px(TILE_STEPS) // PX_PER_CELL
ALIGN_STEPS = 2  # four cells are whole pixels of a 10x level, so all tiles are resampled in step


class DenseScanner:
    def __init__(
        self, scout: Model, choice: EngineChoice, gate_level: float | None = None, checks: bool = False
    ) -> None:
        """With no `gate_level`, the scout itself reads everything. `checks` asks its checker too."""
        self.engine: Engine
        if gate_level is None:
            self.engine = choice.open(scout, PATCH, side_px(TILE_STEPS))
        else:
            gate = choice.open(scout, GATE, side_px(TILE_STEPS))
            self.engine = GatedEngine(gate, partial(choice.open, scout, PATCH), TILE_STEPS, gate_level)
        if checks:
            self.engine = CheckedEngine(self.engine, scout, TILE_STEPS)
        self.offset = scout.spec.score_offset

    def __call__(self, slide: Slide, tissue: Mask, inspection: Inspection | None = None) -> Array:
        """Log-odds for each step of the scout's lattice, and NaN where a step holds no tissue.

        The `inspection` gets each tile too, so that no pixel is decoded twice.
        """
        wanted = on_steps(tissue)
        corners = tile_corners(wanted)

        def read(batch: list[tuple[int, int]]) -> Pixels:
            return np.stack([_read_tile(slide, corner, inspection) for corner in batch])[:, None]

        scores = score_items(self.engine, corners, read, f"Scouting {slide.path.name}", len(corners))
        result = np.full(wanted.shape, np.nan, np.float16)  # as it is saved, so a rerun finds the same
        for (row, column), tile in zip(corners, scores.reshape(-1, TILE_STEPS, TILE_STEPS), strict=True):
            box = np.s_[row : row + TILE_STEPS, column : column + TILE_STEPS]
            rows, columns = wanted[box].shape
            np.copyto(result[box], tile[:rows, :columns] + self.offset, where=wanted[box])
        return result


def inspect_tissue(slide: Slide, tissue: Mask, inspection: Inspection) -> None:
    """The same pass with no scout, for the inspection alone."""
    for _ in thread_map(lambda corner: _read_tile(slide, corner, inspection), tile_corners(on_steps(tissue))):
        pass


def _read_tile(slide: Slide, corner: tuple[int, int], inspection: Inspection | None) -> Pixels:
    row, column = (step * STEP_CELLS for step in corner)
    slide.forget_above(row - TILE_CELLS)  # other threads may still be at the row of tiles before this
    tile = slide.read_cells(row - RIM_CELLS, column - RIM_CELLS, TILE_CELLS, TILE_CELLS, PX_PER_CELL)
    if inspection:
        inspection.add(row, column, tile, RIM_CELLS * PX_PER_CELL)
    return tile


def tile_corners(wanted: Mask) -> list[tuple[int, int]]:
    """The top left step of each tile, from the top down.

    In each piece of tissue, rows of tiles, and the tiles in each row, start where the tissue does.
    """
    return sorted(
        (top + row, left + column)
        for top, left, piece in islands(wanted, TILE_STEPS)
        for row in _starts(piece.any(axis=1))
        for column in _starts(piece[row : row + TILE_STEPS].any(axis=0))
    )


def _starts(wanted: Any) -> Iterator[int]:
    covered = 0
    for place in np.flatnonzero(wanted).tolist():
        if place >= covered:
            yield (start := place - place % ALIGN_STEPS)
            covered = start + TILE_STEPS
