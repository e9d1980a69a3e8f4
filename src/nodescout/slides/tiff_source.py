"""The direct path: JPEG tiles of a TIFF go straight to libjpeg-turbo."""

from __future__ import annotations

from pathlib import Path
from threading import Lock

import numpy as np
import simplejpeg
import tifffile

from nodescout.geometry import Pixels
from nodescout.slides.source import GLASS, Level
from nodescout.slides.tile_cache import TileCache, TileKey

VENDORS = ("philips", "generic-tiff", "aperio")
# A tile does not say what its channels are; the TIFF does. These markers pass that on to the decoder.
COLOUR_MARKERS: dict[int, bytes] = {
    tifffile.PHOTOMETRIC.RGB: b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00",
    tifffile.PHOTOMETRIC.YCBCR: b"\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00",
}
CACHE_BYTES = 256 << 20
JPEG_START = b"\xff\xd8"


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
        try:
            with tifffile.TiffFile(path) as tiff:
                pages = [page for page in tiff.pages if isinstance(page, tifffile.TiffPage) and page.is_tiled]
        except ValueError:
            return None
        pages.sort(key=lambda page: -page.imagewidth)
        if len(pages) != len(levels) or not all(map(_is_plain_jpeg, pages, levels)):
            return None
        source = cls(path, pages, levels)
        try:
            for level, page in enumerate(pages):
                source.decode((level, int(np.argmax(page.databytecounts))))
        except (ValueError, IndexError):
            source.close()
            return None
        return source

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
        if page.photometric == tifffile.PHOTOMETRIC.RGB and data[6:10] == b"JFIF":
            data = data[:6] + b"NONE" + data[10:]  # some writers leave this marker in, and it means YCbCr
        stream = JPEG_START + COLOUR_MARKERS[page.photometric] + (page.jpegtables or b"")[2:-2] + data[2:]
        # Strict, since libjpeg otherwise paints damage grey and only warns: that would pass for tissue.
        return simplejpeg.decode_jpeg(stream, strict=True).reshape(shape)

    def close(self) -> None:
        self.file.close()
        self.tiles.clear()


def _is_plain_jpeg(page: tifffile.TiffPage, level: Level) -> bool:
    return (
        page.compression == tifffile.COMPRESSION.JPEG
        and page.photometric in COLOUR_MARKERS
        and page.planarconfig == tifffile.PLANARCONFIG.CONTIG
        and (page.samplesperpixel, page.bitspersample) == (3, 8)
        and page.imagewidth >= level.width_px
        and page.imagelength >= level.height_px
    )
