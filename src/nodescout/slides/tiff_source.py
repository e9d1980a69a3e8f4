"""The direct path: JPEG tiles of a TIFF go straight to libjpeg-turbo."""

from __future__ import annotations

from pathlib import Path
from threading import Lock

import imagecodecs
import numpy as np
import tifffile

from nodescout.geometry import Pixels
from nodescout.slides.source import GLASS, Level
from nodescout.slides.tile_cache import TileCache, TileKey

VENDORS = ("philips", "generic-tiff", "aperio")
COLOUR_SPACES = {tifffile.PHOTOMETRIC.RGB: "RGB", tifffile.PHOTOMETRIC.YCBCR: "YCbCr"}
CACHE_BYTES = 256 << 20
JPEG_END = b"\xff\xd9"


class TiffSource:
    def __init__(self, path: Path, pages: list[tifffile.TiffPage], levels: list[Level]) -> None:
        self.pages, self.levels = pages, levels
        self.file, self.file_lock = path.open("rb", buffering=0), Lock()
        self.tiles = TileCache(self.decode, CACHE_BYTES // (pages[0].tilewidth * pages[0].tilelength * 3))

    @classmethod
    def matching(cls, path: Path, vendor: str, levels: list[Level]) -> TiffSource | None:
        """The direct path to the levels OpenSlide found, or None where it might not give the same pixels."""
        if vendor not in VENDORS:
            return None
        with tifffile.TiffFile(path) as tiff:
            pages = [page for page in tiff.pages if isinstance(page, tifffile.TiffPage) and page.is_tiled]
        pages.sort(key=lambda page: -page.imagewidth)
        if len(pages) != len(levels) or not all(map(_is_plain_jpeg, pages, levels)):
            return None
        return cls(path, pages, levels)

    def read(self, level: int, left: int, top: int, width: int, height: int) -> Pixels:
        page = self.pages[level]
        tile_width, tile_height = page.tilewidth, page.tilelength
        tiles_across = -(-page.imagewidth // tile_width)
        region = np.empty((height, width, 3), np.uint8)
        for y in range(top - top % tile_height, top + height, tile_height):
            y0, y1 = max(y, top), min(y + tile_height, top + height)
            for x in range(left - left % tile_width, left + width, tile_width):
                x0, x1 = max(x, left), min(x + tile_width, left + width)
                tile = self.tiles[level, y // tile_height * tiles_across + x // tile_width]
                region[y0 - top : y1 - top, x0 - left : x1 - left] = tile[y0 - y : y1 - y, x0 - x : x1 - x]
        return region

    def decode(self, key: TileKey) -> Pixels:
        page, index = self.pages[key[0]], key[1]
        shape = page.tilelength, page.tilewidth, 3
        if not page.databytecounts[index]:
            return np.broadcast_to(np.uint8(GLASS), shape)
        with self.file_lock:
            self.file.seek(page.dataoffsets[index])
            data = self.file.read(page.databytecounts[index])
        # libjpeg paints what is missing grey and only warns, which would pass for examined tissue.
        if not data.rstrip(b"\0").endswith(JPEG_END):
            raise OSError(f"tile {index} of level {key[0]} is cut short")
        return imagecodecs.jpeg8_decode(
            data, tables=page.jpegtables, colorspace=COLOUR_SPACES[page.photometric], outcolorspace="RGB"
        ).reshape(shape)

    def close(self) -> None:
        self.file.close()
        self.tiles.clear()


def _is_plain_jpeg(page: tifffile.TiffPage, level: Level) -> bool:
    return (
        page.compression == tifffile.COMPRESSION.JPEG
        and page.photometric in COLOUR_SPACES
        and page.planarconfig == tifffile.PLANARCONFIG.CONTIG
        and (page.samplesperpixel, page.bitspersample) == (3, 8)
        and page.imagewidth >= level.width_px
        and page.imagelength >= level.height_px
    )
