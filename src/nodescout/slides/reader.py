"""The slide reader: concentric views at any resolution, whatever the file's format."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import openslide

from nodescout.errors import NodeScoutError, require
from nodescout.files import PathLike
from nodescout.geometry import Array, Grid, Pixels, Points, View
from nodescout.parallel import thread_map
from nodescout.slides.image_source import ImageSource
from nodescout.slides.openslide_source import OpenSlideSource
from nodescout.slides.source import PixelSource
from nodescout.slides.tiff_source import TiffSource

MPP_TOLERANCE = 1.05  # a level this much coarser than a view still serves it
SCANNER_MPP = (0.1, 2.1)  # recorded resolutions that are believed: about 100x to 5x
GIVEN_MPP = (0.05, 16.0)
MPP_DISAGREEMENT = 0.1
BLOCK_PX = 2048
BAND_PX, STRIP_PX = 512, 32_768


class Slide:
    """An open slide or region. Threads may share it. Use `open_slide` to get one."""

    def __init__(self, path: Path, source: PixelSource, mpp: float) -> None:
        self.path, self.source, self.mpp = path, source, mpp
        self.width_px, self.height_px = source.levels[0].width_px, source.levels[0].height_px
        self.grid = Grid(self.width_px, self.height_px, mpp)
        self.notes: list[str] = []  # what a reader of its results should know

    def read_views(self, points_px: Points, views: Sequence[View], threads: int | None = None) -> Pixels:
        """RGB of shape (points, views, size, size, 3). Past the frame's edge, the image is mirrored."""
        points_px = np.asarray(points_px).reshape(-1, 2)
        size = views[0].size_px
        require(all(view.size_px == size for view in views), "Views read together need the same size_px.")
        require(
            ((points_px >= 0) & (points_px < (self.width_px, self.height_px))).all(),
            f"A point lies outside {self.path}, which is {self.width_px} x {self.height_px} px.",
        )
        pixels = np.empty((len(points_px), len(views), size, size, 3), np.uint8)

        def fill(index: int) -> None:
            x, y = points_px[index].tolist()
            for slot, view in enumerate(views):
                pixels[index, slot] = self._view(x, y, view)

        order = tile_order(points_px)
        list(map(fill, order) if threads == 1 else thread_map(fill, order, threads))
        return pixels

    def overview(self) -> Pixels:
        """The whole slide at one pixel per grid cell."""
        rows, columns = self.grid.shape
        downsample = self.source.levels[self._level_for(self.grid.cell_um)].downsample
        step = max(1, int(BLOCK_PX * downsample / self.grid.cell_px))
        picture = np.empty((rows, columns, 3), np.uint8)

        def fill(corner: tuple[int, int]) -> None:
            row, column = corner
            block = picture[row : row + step, column : column + step]
            block[:] = self.read_cells(row, column, *block.shape[:2])

        list(thread_map(fill, [(r, c) for r in range(0, rows, step) for c in range(0, columns, step)]))
        return picture

    def read_cells(self, row: int, column: int, rows: int, columns: int, px_per_cell: int = 1) -> Pixels:
        """A rectangle of grid cells. It may overhang the frame, where the image is mirrored."""
        level = self._level_for(self.grid.cell_um / px_per_cell)
        scale = self.grid.cell_px / self.source.levels[level].downsample
        box = (int(np.floor(cells * scale + 0.5)) for cells in (column, row, columns, rows))
        return _resize(self._region(level, *box), columns * px_per_cell, rows * px_per_cell)

    def _view(self, x: float, y: float, view: View) -> Pixels:
        level = self._level_for(view.mpp)
        downsample = self.source.levels[level].downsample
        side = max(1, round(view.side_um / (self.mpp * downsample)))
        left, top = round(x / downsample - side / 2), round(y / downsample - side / 2)
        return _resize(self._region(level, left, top, side, side), view.size_px, view.size_px)

    def _level_for(self, mpp: float) -> int:
        """The coarsest level that has the detail."""
        enough = [self.mpp * level.downsample <= mpp * MPP_TOLERANCE for level in self.source.levels]
        return max(0, sum(enough) - 1)

    def _region(self, index: int, left: int, top: int, width: int, height: int) -> Pixels:
        level = self.source.levels[index]
        # A level's size is rounded down, so a cell on the frame's edge can start just past it.
        left, top = min(left, level.width_px - 1), min(top, level.height_px - 1)
        x0, y0 = max(left, 0), max(top, 0)
        x1, y1 = min(left + width, level.width_px), min(top + height, level.height_px)
        try:
            inside = self.source.read(index, x0, y0, x1 - x0, y1 - y0)
        except (openslide.OpenSlideError, OSError, RuntimeError, ValueError, IndexError) as error:
            where = f"x={round(x0 * level.downsample)}, y={round(y0 * level.downsample)}"
            raise NodeScoutError(
                f"{self.path} is damaged near {where}: {error}. Copy or scan it again."
            ) from None
        margins = y0 - top, top + height - y1, x0 - left, left + width - x1
        if not any(margins):
            return inside
        return np.asarray(cv2.copyMakeBorder(inside, *margins, cv2.BORDER_REFLECT), np.uint8)

    def close(self) -> None:
        self.source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_slide(
    path: PathLike, mpp: float | None = None, *, default_mpp: float | None = None, direct: bool = True
) -> Slide:
    """Open a slide, or a plain image if its resolution is given.

    `mpp` overrides what the file records, and `default_mpp` serves only if it records nothing believable.
    `direct=False` reads through OpenSlide even where the faster path applies. Raises NodeScoutError for a
    file that is missing, unreadable or of unknown resolution.
    """
    path = Path(path)
    require(path.is_file(), f"{path} is not a file.")
    for given in mpp, default_mpp:
        if given is not None:
            check_mpp(given)
    vendor = openslide.OpenSlide.detect_format(path)
    try:
        general = OpenSlideSource(openslide.OpenSlide(path)) if vendor else None
    except openslide.OpenSlideError as error:
        raise NodeScoutError(f"{path} cannot be opened: {error}. Copy or scan it again.") from None
    source: PixelSource = general or ImageSource(path)
    try:
        recorded = _recorded_mpp(path, general.handle.properties if general else {})
    except NodeScoutError:
        if not (mpp or default_mpp):
            raise
        recorded = None
    if general and direct and (fast := TiffSource.matching(path, str(vendor), general.levels)):
        general.close()
        source = fast
    slide = Slide(path, source, mpp or recorded or default_mpp or 0)
    if recorded and (given := mpp or default_mpp) and abs(given / recorded - 1) > MPP_DISAGREEMENT:
        slide.notes.append(
            f"The file records {recorded:.3g} mpp and you gave {given:g}; {slide.mpp:.3g} was used."
        )
    return slide


def check_mpp(mpp: float) -> None:
    low, high = GIVEN_MPP
    require(
        low <= mpp <= high, f"mpp={mpp} is not between {low} and {high} microns per pixel. 40x is about 0.25."
    )


def tile_order(points_px: Points) -> Array:
    """Indices that visit points row by row, in strips narrow enough for their tiles to stay cached."""
    x, y = points_px.T
    return np.lexsort((x, y // BAND_PX, x // STRIP_PX))


def _recorded_mpp(path: Path, properties: Mapping[str, str]) -> float:
    advice = "Pass mpp=0.25 if it was scanned at 40x, or mpp=0.5 at 20x."
    x, y = (float(properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
    require(x and y, f"{path} records no resolution. {advice}")
    require(
        SCANNER_MPP[0] <= x <= SCANNER_MPP[1],
        f"{path} records {x:g} microns per pixel, which is no scanner's. {advice}",
    )
    require(
        abs(x / y - 1) < 0.02,
        f"{path} records pixels of {x:g} by {y:g} microns, which are not square. {advice}",
    )
    return (x + y) / 2


def _resize(pixels: Pixels, width: int, height: int) -> Pixels:
    if pixels.shape[:2] == (height, width):
        return pixels
    method = cv2.INTER_AREA if pixels.shape[1] > width else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method), np.uint8)
