"""The scanners' own formats, through OpenSlide."""

import re
from pathlib import Path
from threading import Lock
from typing import Any

import cv2
import numpy as np
import openslide

from nodescout.core.errors import NodeScoutError
from nodescout.core.geometry import Array, Box, Pixels
from nodescout.slides.backends.colour import holds_ycbcr, on_glass, rgb_of_ycbcr
from nodescout.slides.backends.source import (
    CONVERT,
    Gap,
    Level,
    UnsupportedError,
    level_of,
    mosaic,
    read_scaled,
)
from nodescout.slides.resolution import Resolution, number

USUAL_TILE_PX = 256  # for formats that do not say
COLOUR_SAMPLE_PX = 512
PROBE_STEP_PX = 512  # between the rows of level 0 that are looked at under a gap: 0.12 mm at 40x
COLOUR_FROM_JPEG = "hamamatsu", "mirax", "sakura", "zeiss"  # these vendors have no tag that could be wrong
# How OpenSlide words the refusal of a variant that it lacks.
UNSUPPORTED = re.compile(r"unsupported|not supported|can(not|'t) handle|bad direction|unexpected image", re.I)


class _FillableGap(Gap):
    """A gap in a small level, where level 0 may have pixels."""


class OpenSlideSource:
    """Reads through OpenSlide, and confines an error to the tile that caused it.

    One error breaks a handle for every thread that shares it. So a read that fails is done again tile by
    tile, on a handle that one thread holds at a time. Tiles found bad are never asked for again.
    """

    def __init__(self, path: Path, is_ycbcr: bool = False) -> None:
        self.path, self.is_ycbcr = path.absolute(), is_ycbcr
        self.handle = handle = self._open()
        self.properties, self.scales = dict(handle.properties), handle.level_downsamples
        self.levels = [
            # OpenSlide divides the sizes, unless the format gives a whole downsample, as Philips's does.
            Level(*size, reported) if reported.is_integer() else level_of(handle.dimensions, size)
            for size, reported in zip(handle.level_dimensions, self.scales, strict=True)
        ]
        keys = "mpp-x", "mpp-y", "objective-power"
        self.resolution = Resolution(*(number(self.properties.get(f"openslide.{key}")) for key in keys))
        self.errors: dict[tuple[int, Box], str] = {}
        self.spare: openslide.OpenSlide | None = None
        self.spare_lock, self.is_closed = Lock(), False

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenSlideSource, (self.path, self.is_ycbcr)

    def check_colour(self) -> None:
        """OpenSlide goes by the tags. If it then gives YCbCr for RGB, later reads convert it."""
        if self.properties["openslide.vendor"] not in COLOUR_FROM_JPEG:
            level, side = self.levels[-1], COLOUR_SAMPLE_PX
            middle = Box((level.width_px - side) // 2, (level.height_px - side) // 2, side, side)
            pixels, _ = self.read(
                len(self.levels) - 1, middle.within(Box(0, 0, level.width_px, level.height_px))
            )
            self.is_ycbcr = bool(holds_ycbcr([pixels]))

    def read(self, level: int, box: Box) -> tuple[Pixels, list[Gap]]:
        """OpenSlide fills the tiles that a small level lacks only for Aperio. Elsewhere they hide tissue."""
        pixels, gaps = self._read_as_stored(level, box)
        remaining = []
        for gap in gaps:
            if isinstance(gap, _FillableGap):
                part, scale = gap.box.within(box), self.scales[level] / self.scales[level - 1]
                if part.width and part.height:
                    filled, beneath = read_scaled(self, level - 1, part, scale, scale)
                    pixels[part.relative_to(box).window] = filled
                    remaining += beneath
            else:
                remaining.append(gap)
        return pixels, remaining

    def _read_as_stored(self, level: int, box: Box) -> tuple[Pixels, list[Gap]]:
        tile_px, handle = self._tile_px(level), self.handle
        if not (self.errors and any((level, tile) in self.errors for tile in box.tiles(*tile_px))):
            try:
                return self._read(handle, level, box)
            except openslide.OpenSlideError:
                if self.handle is handle:
                    self.handle = self._open()  # the broken one closes when its last reader lets go
        omitted: list[Gap] = []
        with self.spare_lock:
            pixels, failed = mosaic(box, tile_px, lambda tile: self._read_alone(level, tile, omitted))
        return pixels, failed + omitted

    def _read(self, handle: openslide.OpenSlide, level: int, box: Box) -> tuple[Pixels, list[Gap]]:
        scale = self.scales[level]
        corner = round(box.left * scale), round(box.top * scale)
        rgba = np.asarray(handle.read_region(corner, level, box[2:]))
        alpha, gaps = cv2.extractChannel(rgba, 3), []
        if self.is_ycbcr:
            rgba = np.dstack([rgb_of_ycbcr(rgba[..., :3]), alpha])
        if not alpha.all():
            step = max(1, min(int(PROBE_STEP_PX / scale), self._tile_px(level)[1]))
            kind = _FillableGap if level and _is_scanned_beneath(handle, corner, scale, alpha, step) else Gap
            for tile in box.tiles(*self._tile_px(level)):
                part = tile.within(box)
                x, y, width, height = cv2.boundingRect(
                    (alpha[part.relative_to(box).window] == 0).view(np.uint8)
                )
                if width:
                    gaps.append(kind(Box(part.left + x, part.top + y, width, height)))
        return on_glass(rgba), gaps

    def _read_alone(self, level: int, tile: Box, omitted: list[Gap]) -> Pixels | Gap:
        if (level, tile) not in self.errors:
            # At a fractional scale OpenSlide interpolates, and the outermost pixels touch the next tile.
            rim = int(not self.scales[level].is_integer())
            inner = Box(tile.left + rim, tile.top + rim, tile.width - 2 * rim, tile.height - 2 * rim)
            self.spare = self.spare or self._open()
            try:
                pixels, gaps = self._read(self.spare, level, inner)
            except openslide.OpenSlideError as error:
                self.errors[level, tile], self.spare = str(error), None
            else:
                omitted += gaps
                return np.pad(pixels, ((rim, rim), (rim, rim), (0, 0)), "edge")
        return Gap(tile, self.errors[level, tile])

    def _tile_px(self, level: int) -> tuple[int, int]:
        width, height = (
            int(self.properties.get(f"openslide.level[{level}].tile-{side}", USUAL_TILE_PX))
            for side in ("width", "height")
        )
        return width, height

    def _open(self) -> openslide.OpenSlide:
        try:
            return openslide.OpenSlide(self.path)
        except openslide.OpenSlideError as error:
            if UNSUPPORTED.search(str(error).replace(str(self.path), "")):
                raise UnsupportedError.of(self.path, f"OpenSlide says: {error}") from None
            raise NodeScoutError(
                f"{self.path} cannot be opened: {error}. If the scanner's own viewer opens this copy, "
                f"it is a variant that OpenSlide lacks. {CONVERT} If not, copy it again with all its parts."
            ) from None

    def close(self) -> None:
        if not self.is_closed:  # OpenSlide minds being closed twice
            self.handle.close()
        self.spare, self.is_closed = None, True


def _is_scanned_beneath(
    handle: openslide.OpenSlide, corner: tuple[int, int], scale: float, alpha: Array, step: int
) -> bool:
    """Whether level 0 has pixels where a smaller level's region is transparent.

    A frame can be mostly unscanned, so this reads one row in `step`, clear of the tiles that are there.
    """
    empty = cv2.erode((alpha == 0).view(np.uint8), np.ones((5, 5), np.uint8))
    for row in range(min(step, len(empty)) // 2, len(empty), step):
        edges = np.flatnonzero(np.diff(empty[row], prepend=0, append=0))
        for start, end in (edges.reshape(-1, 2) * scale).astype(int).tolist():
            place = corner[0] + start, corner[1] + int((row + 0.5) * scale)
            if handle.read_region(place, 0, (end - start, 1)).getbbox():
                return True
    return False
