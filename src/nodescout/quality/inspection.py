"""Gathers the measures of a slide's tiles, and maps the tissue that is inked, out of focus or faded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nodescout.core.geometry import Array, Mask, Pixels
from nodescout.quality.checks import QualityChecks
from nodescout.quality.faults import Faults, find_faults
from nodescout.quality.measures import RIM_PX, Measures, measure_tile
from nodescout.quality.patches import dim_patches, enclosed_by, mistaken_for_tissue, unread_patches
from nodescout.quality.quality_map import Cause
from nodescout.slides.tissue.blocks import BLOCK_CELLS, block_means, to_cells
from nodescout.slides.tissue.tissue import Tissue


@dataclass(frozen=True)
class Inspected:
    tissue: Tissue  # without the ink and the shadows on glass that were taken for tissue
    unread: dict[Cause, Mask]  # on the grid, for each cause that was found
    dim: Mask | None = None  # on the grid, if there is any: tissue that may lie under thin ink


class Inspection:
    """Serves one detection. Threads may add tiles at the same time."""

    def __init__(self) -> None:
        self._tiles: dict[tuple[int, int], Array] = {}

    def add(self, row: int, column: int, tile: Pixels, rim_px: int) -> None:
        """Measures a square tile at 10x. `row` and `column` are of its first cell inside the rim."""
        spare = rim_px - RIM_PX
        inner = tile[spare : len(tile) - spare, spare : len(tile) - spare]
        self._tiles[row // BLOCK_CELLS, column // BLOCK_CELLS] = measure_tile(inner)

    def result(self, tissue: Tissue, checks: QualityChecks) -> Inspected:
        if not self._tiles:
            return Inspected(tissue, {})
        # Most of a frame is glass, so the work is done inside the box around the tiles.
        corners, tiles = zip(*sorted(self._tiles.items()), strict=True)
        first, end = np.min(corners, axis=0), np.max(corners, axis=0) + tiles[0].shape[-1]
        window = tuple(
            slice(start * BLOCK_CELLS, stop * BLOCK_CELLS) for start, stop in zip(first, end, strict=True)
        )
        cells = tissue.mask[window]
        blocks = block_means(cells.view(np.uint8) * np.uint8(255)) > 64

        def on_grid(found: Mask, within: Mask) -> Mask:
            mask = np.zeros(tissue.mask.shape, bool)
            mask[window] = to_cells(found, cells.shape) & within
            return mask

        faults = _mapped_faults(tiles, np.array(corners) - first, blocks, checks)
        on_glass = mistaken_for_tissue(faults, blocks)
        holes, unread = enclosed_by(blocks), {}
        for cause, patches in unread_patches(faults, blocks | holes).items():
            within = cells
            if cause == "faded":  # tissue that has faded far enough was taken for a hole
                within = cells | to_cells(holes, cells.shape)
                within &= True if tissue.region is None else tissue.region[window]
            unread[cause] = on_grid(patches & ~on_glass, within)
        if on_glass.any():
            tissue = replace(tissue, mask=tissue.mask & ~on_grid(on_glass, cells))
        dim = dim_patches(faults) & ~on_glass
        return Inspected(tissue, unread, on_grid(dim, cells) if dim.any() else None)


def _mapped_faults(tiles: Sequence[Array], corners: Array, tissue: Mask, checks: QualityChecks) -> Faults:
    """Judges the blocks of all tiles at once, and puts each verdict in its place."""
    height, width = tissue.shape
    numbers, layers, places_of_tiles = np.arange(tissue.size, dtype=np.int32).reshape(height, width), [], []
    for tile, (row, column) in zip(tiles, corners.tolist(), strict=True):
        in_frame = numbers[row : row + tile.shape[1], column : column + tile.shape[2]]
        layers.append(tile[:, : in_frame.shape[0], : in_frame.shape[1]].reshape(len(tile), -1))
        places_of_tiles.append(in_frame.ravel())
    measures, places = np.concatenate(layers, axis=1), np.concatenate(places_of_tiles)
    verdicts = find_faults(Measures.of(measures), tissue.ravel()[places], checks)
    maps = np.zeros((len(verdicts), tissue.size), bool)
    for mapped, verdict in zip(maps, verdicts, strict=True):
        mapped[places[verdict]] = True
    return Faults(*maps.reshape(-1, height, width))
