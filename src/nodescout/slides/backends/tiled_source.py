"""The direct path: tiles go straight from the file to their codec, for TIFF, DICOM and OME-Zarr."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nodescout.core.geometry import Box, Pixels
from nodescout.slides.backends.source import Gap, Level, mosaic, read_scaled, scaled
from nodescout.slides.backends.tile_cache import TileCache, TileKey
from nodescout.slides.backends.tiles import DECODING_ERRORS, Tiles

CACHE_BYTES = 256 << 20
CACHED_ROWS_PX = 2560  # a row of the scout's tiles. With fewer, each of them would decode every strip again
SHRINKS = 2, 4, 8  # what JPEG and JPEG 2000 can decode with less work


class StoredLevel(NamedTuple):
    level: Level
    tiles: Tiles  # they may be padded past the level's size, or stop short of it


class TiledSource:
    """Offers the stored levels, and those missing between them, which it decodes small from a finer one."""

    def __init__(self, stored: Sequence[StoredLevel]) -> None:
        self.stored = stored
        self.offered = [
            StoredLevel(_smaller(each.level, shrink), each.tiles)
            for each, coarser in zip(stored, [*stored[1:], None], strict=True)
            for shrink in (1, *_missing_shrinks(each, coarser))
        ]
        self.levels = [each.level for each in self.offered]
        self._forgotten_above_px = 0
        finest = stored[0].tiles
        row_bytes = 3 * finest.width_px if finest.shape[1] == 1 else 0
        self.tiles = TileCache(
            self.decode, max(CACHE_BYTES, min(row_bytes * CACHED_ROWS_PX, 3 * CACHE_BYTES))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return TiledSource, (self.stored,)

    def read(self, level: int, box: Box) -> tuple[Pixels, list[Gap]]:
        pixels, gaps = mosaic(box, self._tile_px(level), lambda tile: self.tiles[level, tile])
        remaining = []
        for gap in gaps:
            part = gap.box.within(box)
            if gap.error is None and self._is_stored_finer(level, part):
                # Scanners and converters leave tiles out of small levels, though there is tissue beneath.
                finer = level - self.levels[level].shrink.bit_length()
                pixels[part.relative_to(box).window], beneath = self._read_finer(finer, level, part)
                remaining += beneath
            else:
                remaining.append(gap)
        return pixels, remaining

    def forget_above(self, y_px: int) -> None:
        """Frees the tiles that end above a row of level 0."""

        def is_above(key: TileKey) -> bool:
            level, tile = key
            return (tile.top + tile.height) * self.levels[level].downsample <= y_px

        if y_px != self._forgotten_above_px:  # each tile of a row asks
            self._forgotten_above_px = y_px
            self.tiles.drop(is_above)

    def decode(self, key: TileKey) -> Pixels | Gap:
        index, tile = key
        level, tiles = self.offered[index]
        row, column = tile.top // tile.height, tile.left // tile.width
        if row >= tiles.shape[0] or column >= tiles.shape[1] or not tiles.stored_bytes()[row, column]:
            return Gap(tile)
        try:
            pixels = tiles.decode(row, column, level.shrink)
        except DECODING_ERRORS as error:
            return Gap(tile, str(error))
        inside = tile.within(Box(0, 0, level.width_px, level.height_px))
        lacking = max(0, inside.height - pixels.shape[0]), max(0, inside.width - pixels.shape[1])
        return np.pad(pixels, ((0, lacking[0]), (0, lacking[1]), (0, 0)), "edge") if any(lacking) else pixels

    def _tile_px(self, index: int) -> tuple[int, int]:
        level, tiles = self.offered[index]
        return -(-tiles.tile_px[0] // level.shrink), -(-tiles.tile_px[1] // level.shrink)

    def _is_stored_finer(self, index: int, box: Box) -> bool:
        level, own = self.offered[index]
        for finer, tiles in self.stored:
            if tiles is own:
                break
            scale = level.downsample / finer.downsample
            if tiles.is_stored(scaled(box, scale, scale)).any():
                return True
        return False

    def _read_finer(self, finer: int, index: int, box: Box) -> tuple[Pixels, list[Gap]]:
        scale = self.levels[index].downsample / self.levels[finer].downsample
        return read_scaled(self, finer, box, scale, scale)

    def close(self) -> None:
        for each in self.stored:
            each.tiles.close()
        self.tiles.clear()


def _smaller(level: Level, shrink: int) -> Level:
    return Level(level.width_px // shrink, level.height_px // shrink, level.downsample * shrink, shrink)


def _missing_shrinks(stored: StoredLevel, coarser: StoredLevel | None) -> list[int]:
    """The levels that the pyramid lacks between this one and the next."""
    level, tiles = stored
    rows, columns = tiles.shape
    return [
        shrink
        for shrink in SHRINKS
        if (coarser is None or level.downsample * shrink * 1.2 < coarser.level.downsample)
        and (columns == 1 or tiles.tile_px[0] % shrink == 0)
        and (rows == 1 or tiles.tile_px[1] % shrink == 0)
        and min(level.width_px, level.height_px) >= shrink
    ]
