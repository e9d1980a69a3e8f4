"""The real yardstick slide, written again as scanners write: Aperio files with levels four times apart.

The source has 0.7 mpp, so these files lack the finest detail of a true scan, and level 0 decodes faster.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from nodescout import Slide, open_slide
from nodescout.core.files import atomic
from nodescout.core.geometry import Box, Pixels

VENOUS = "atlas/venous-invasion.tif"
ONE_NODE = Box(21_700, 15_400, 7000, 7000)  # a node with its fat: 24 mm2
SMALL = Box(22_400, 16_800, 3500, 3500)  # a quarter of that
TILE_PX, LEVEL_STEP, SMALLEST_PX = 256, 4, 2048
CODECS: dict[str, dict[str, Any]] = {
    "JPEG": {"compression": "jpeg", "compressionargs": {"level": 80}},
    "JPEG 2000": {
        "compression": tifffile.COMPRESSION.APERIO_JP2000_RGB,
        "compressionargs": {"level": 38, "reversible": False, "codecformat": "j2k"},
    },
}


def as_scanned(source: Path, folder: Path, mpp: float, codec: str, box: Box | None) -> Path:
    """Writes the box, or the whole slide, unless it is there."""
    path = folder / f"{mpp} mpp, {codec}.svs"
    if path.exists():
        return path
    with open_slide(source) as slide, atomic(path) as draft, tifffile.TiffWriter(draft, bigtiff=True) as tiff:
        box, zoom = box or Box(0, 0, slide.width_px, slide.height_px), slide.mpp / mpp
        height, width = (int(side * zoom) // TILE_PX * TILE_PX for side in (box.height, box.width))
        layout = {"tile": (TILE_PX, TILE_PX), "photometric": "rgb", "metadata": None, **CODECS[codec]}
        smaller_bands = []

        def tiles() -> Iterator[Pixels]:
            for top in range(0, height, TILE_PX):
                band = _band(slide, box, zoom, top, width)
                smaller_bands.append(_next_level(band))
                yield from np.split(band, width // TILE_PX, axis=1)

        about = f"Aperio Image Library\n{width}x{height}|AppMag = {round(10 / mpp)}|MPP = {mpp}"
        tiff.write(tiles(), shape=(height, width, 3), dtype=np.uint8, description=about, **layout)
        level = np.vstack(smaller_bands)
        tiff.write(level, **layout)
        while max(level.shape) > SMALLEST_PX:
            level = _next_level(level)
            tiff.write(level, **layout)
    return path


def _band(slide: Slide, box: Box, zoom: float, top: int, width: int) -> Pixels:
    """A row of tiles of the enlarged box. `top` and `width` are in its pixels."""
    first = max(0, int(top / zoom) - 2)
    rows = Box(box.left, box.top + first, box.width, int(TILE_PX / zoom) + 6).within(box)
    centring = (zoom - 1) / 2
    transform = np.array([[zoom, 0, centring], [0, zoom, centring + first * zoom - top]])
    pixels = slide.source.read(0, rows)[0]
    return cv2.warpAffine(
        pixels, transform, (width, TILE_PX), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def _next_level(pixels: Pixels) -> Pixels:
    return cv2.resize(pixels, None, fx=1 / LEVEL_STEP, fy=1 / LEVEL_STEP, interpolation=cv2.INTER_AREA)
