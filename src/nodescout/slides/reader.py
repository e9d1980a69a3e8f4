"""The slide reader: concentric views at any resolution, whatever the file's format."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from nodescout.core.errors import NodeScoutError, require
from nodescout.core.files import PathLike
from nodescout.core.geometry import Array, Box, Grid, Mask, Pixels, Points, View
from nodescout.core.notes import Note
from nodescout.core.parallel import thread_map
from nodescout.slides.backends.source import GLASS, MPP_TOLERANCE, UNSCANNED, Gap, PixelSource, resize
from nodescout.slides.backends.tiled_source import TiledSource
from nodescout.slides.checks import check_brightfield, check_size, check_thumbnail
from nodescout.slides.identity import file_stamp
from nodescout.slides.opening import open_file, slide_in
from nodescout.slides.resolution import check_mpp, choose_mpp
from nodescout.slides.scenes import Scene, scene_notes
from nodescout.slides.unread import UnreadTiles, cells_under
from nodescout.slides.viewer_images import viewer_images

BLOCK_PX = 2048
BAND_PX, STRIP_PX = 512, 32_768
BACKGROUND_UM = 32  # pure black this wide is no nucleus


class Slide:
    """An open slide or region. Threads may share it, and processes may fork or pickle it.

    Use `open_slide` to get one.
    """

    def __init__(
        self,
        path: Path,
        source: PixelSource,
        mpp: float,
        tolerant: bool = False,
        bounds_px: tuple[int, int] = (0, 0),
        notes: tuple[Note, ...] = (),
        scenes: tuple[Scene, ...] = (),
        viewer_images: tuple[Scene, ...] = (),
    ) -> None:
        self.path, self.levels, self.mpp, self.tolerant = path, source.levels, mpp, tolerant
        self.width_px, self.height_px = source.levels[0].width_px, source.levels[0].height_px
        self.grid = Grid(self.width_px, self.height_px, mpp)
        self.scenes = scenes  # none, unless the frame holds several or its pixels were made square
        self.bounds_px = bounds_px  # where the scanned area starts in the frame
        self.viewer_images = viewer_images  # none, unless other viewers may count pixels otherwise
        self.notes = notes  # about the file itself, so they hold for every detection
        self.stamp: str | None = None  # of its files, just before they were opened
        self._unread_tiles = UnreadTiles()
        self._overview: Pixels | None = None
        # By process. A fork never uses or closes its parent's, whose locks a lost thread may hold.
        self._sources = {os.getpid(): source}

    @property
    def source(self) -> PixelSource:
        process = os.getpid()
        if process not in self._sources:
            self._sources.setdefault(process, copy.copy(next(iter(self._sources.values()))))
        return self._sources[process]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sources": self.source, "_overview": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_sources": {os.getpid(): state["_sources"]}}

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
        if threads == 1:
            for index in order:
                fill(index)
        else:
            list(thread_map(fill, order, threads))
        return pixels

    def overview(self) -> Pixels:
        """The whole slide at one pixel per grid cell. Black stays black here, since it may be ink."""
        rows, columns = self.grid.shape
        picture, level = np.empty((rows, columns, 3), np.uint8), self._level_for_cells(1)
        list(thread_map(partial(self._paint, picture, level), self._blocks(level, Box(0, 0, columns, rows))))
        self.forget_above(rows)
        check_brightfield(self.path, picture)
        self._overview = picture
        return picture

    def read_cells(self, row: int, column: int, rows: int, columns: int, px_per_cell: int = 1) -> Pixels:
        """A rectangle of grid cells. It may overhang the frame, where the image is mirrored."""
        mpp = self.grid.cell_um / px_per_cell
        level = self._level_for_cells(px_per_cell)
        box = self._pixels_of(level, Box(column, row, columns, rows))
        return self._resampled(level, box, (columns * px_per_cell, rows * px_per_cell), mpp)

    def forget_above(self, row: int) -> None:
        """Frees the decoded tiles above a row of cells, for a pass down the slide that will not return."""
        if isinstance(self.source, TiledSource):
            self.source.forget_above(row * self.grid.cell_px)

    def unread(self, tissue: Mask) -> Mask:
        """The cells that hold tissue, or may, under the corrupt and missing tiles met so far."""
        if self._unread_tiles.omitted and self._overview is None:
            self.overview()
        return self._unread_tiles.cells(tissue, self._overview)

    def fresh_copy(self) -> Slide:
        """A copy that has met no bad tile yet. It shares the open file, so only the original is closed.

        Each detection reads through its own, so that its result does not depend on earlier reads.
        """
        return Slide(
            self.path,
            self.source,
            self.mpp,
            self.tolerant,
            self.bounds_px,
            self.notes,
            self.scenes,
            self.viewer_images,
        )

    def require_unchanged(self) -> None:
        """Raises NodeScoutError if the slide's files were written or replaced since it was opened."""
        require(
            self.stamp is None or self.stamp == file_stamp(self.path),
            f"{self.path} changed after it was opened. Open it again once it is fully written.",
        )

    def _view(self, x: float, y: float, view: View) -> Pixels:
        level = self._level_for(view.mpp)
        downsample = self.levels[level].downsample
        side = max(1, round(view.side_um / (self.mpp * downsample)))
        box = Box(round(x / downsample - side / 2), round(y / downsample - side / 2), side, side)
        return self._resampled(level, box, (view.size_px, view.size_px), view.mpp)

    def _resampled(self, level: int, box: Box, size_px: tuple[int, int], mpp: float) -> Pixels:
        """What the means of level 0's pixels would give, to within a few percent of their sharpness."""
        # A smaller level holds such means already. Linear interpolation would blur them a second time.
        interpolation = cv2.INTER_CUBIC if level else cv2.INTER_LINEAR
        return _black_as_glass(resize(self._read(level, box), *size_px, interpolation), mpp)

    def _paint(self, picture: Pixels, level: int, cells: Box) -> None:
        """Fills a block of the overview. What lies under a corrupt tile comes from the next finer level."""
        pixels, gaps = self._region(level, self._pixels_of(level, cells))
        picture[cells.window] = resize(pixels, cells.width, cells.height)
        for gap in gaps:
            if gap.error is not None:
                lost = cells_under(gap.box, self._cell_px(level)).within(cells)
                if level == 0:
                    self._unread_tiles.unknown.add(lost)
                elif lost.width and lost.height:
                    for block in self._blocks(level - 1, lost):
                        self._paint(picture, level - 1, block)

    def _blocks(self, level: int, cells: Box) -> list[Box]:
        step = max(1, int(BLOCK_PX / self._cell_px(level)))
        return [block.within(cells) for block in cells.tiles(step, step)]

    def _cell_px(self, level: int) -> float:
        return self.grid.cell_px / self.levels[level].downsample

    def _pixels_of(self, level: int, cells: Box) -> Box:
        left, top, width, height = (int(np.floor(count * self._cell_px(level) + 0.5)) for count in cells)
        return Box(left, top, max(1, width), max(1, height))

    def _level_for(self, mpp: float) -> int:
        """The coarsest level that has the detail."""
        enough = [self.mpp * level.downsample <= mpp * MPP_TOLERANCE for level in self.levels]
        return max(0, sum(enough) - 1)

    def _level_for_cells(self, px_per_cell: int) -> int:
        """The level to read cells from. It is a finer one where cutting at whole pixels would shift them."""
        level = self._level_for(self.grid.cell_um / px_per_cell)
        while self.levels[level].shrink > 1 and self._cell_px(level) < 7 and self._cell_px(level) % 1:
            level -= 1
        return level

    def _read(self, level: int, box: Box) -> Pixels:
        pixels, gaps = self._region(level, box)
        for gap in gaps:
            if gap.error is None:
                self._unread_tiles.omitted.add(cells_under(gap.box, self._cell_px(level), 0.5))
            else:
                self._unread_tiles.failed.add(cells_under(gap.box, self._cell_px(level)))
        return pixels

    def _region(self, index: int, box: Box) -> tuple[Pixels, list[Gap]]:
        level, (left, top, width, height) = self.levels[index], box
        # A level's size is rounded down, so a cell on the frame's edge can start just past it.
        left, top = min(left, level.width_px - 1), min(top, level.height_px - 1)
        x0, y0 = max(left, 0), max(top, 0)
        x1, y1 = min(left + width, level.width_px), min(top + height, level.height_px)
        pixels, gaps = self.source.read(index, Box(x0, y0, x1 - x0, y1 - y0))
        for gap in gaps:
            if gap.error is not None and not self.tolerant:
                x, y = (round(start * level.downsample) for start in gap.box[:2])
                raise NodeScoutError(
                    f"{self.path} is damaged near x={x}, y={y}: {gap.error}. Copy or scan it again."
                )
        margins = y0 - top, top + height - y1, x0 - left, left + width - x1
        if any(margins):
            pixels = np.asarray(cv2.copyMakeBorder(pixels, *margins, cv2.BORDER_REFLECT), np.uint8)
        return pixels, gaps

    def close(self) -> None:
        self._overview = None
        if source := self._sources.get(os.getpid()):
            source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_slide(
    path: PathLike,
    mpp: float | None = None,
    *,
    default_mpp: float | None = None,
    direct: bool = True,
    tolerant: bool = False,
) -> Slide:
    """Open a slide, the folder of a DICOM or OME-Zarr slide, or a plain image if its resolution is given.

    `mpp` overrides what the file records, and `default_mpp` serves only if it records nothing believable.
    `direct=False` reads through OpenSlide even where the faster path applies. Reading a corrupt tile is an
    error, unless `tolerant`: then it reads as glass, and `Slide.unread` tells what was lost. Raises
    NodeScoutError for a file that is missing, unreadable, too large or of unknown resolution.
    """
    path = slide_in(Path(path))
    for given in mpp, default_mpp:
        if given is not None:
            check_mpp(given)
    stamp = file_stamp(path)
    file = open_file(path, direct)
    source, properties = file.source, file.properties
    try:
        check_thumbnail(path, source)
        mpp, notes = choose_mpp(path, file.resolution, mpp, default_mpp)
        bounds_px = int(properties.get("openslide.bounds-x", 0)), int(properties.get("openslide.bounds-y", 0))
        images = viewer_images(
            (source.levels[0].width_px, source.levels[0].height_px), file.scenes, properties
        )
        notes += scene_notes(file.scenes)
        slide = Slide(path, source, mpp, tolerant, bounds_px, notes, file.scenes, images)
        slide.stamp = stamp
        check_size(path, slide.grid)
    except NodeScoutError:
        source.close()
        raise
    return slide


def tile_order(points_px: Points) -> Array:
    """Indices that visit points row by row, in strips narrow enough for their tiles to stay cached."""
    x, y = points_px.T
    return np.lexsort((x, y // BAND_PX, x // STRIP_PX))


def _black_as_glass(pixels: Pixels, mpp: float) -> Pixels:
    """Paints wide black areas white. Some scanners leave black where they did not scan."""
    sample = pixels[::8, ::8]
    if (sample[..., 0] | sample[..., 1] | sample[..., 2]).all():
        return pixels
    side = round(BACKGROUND_UM / mpp) | 1
    black = cv2.inRange(pixels, np.zeros(3, int), np.full(3, UNSCANNED))
    if cv2.countNonZero(black) < min(side**2, black.size) / 4:
        return pixels
    background = cv2.morphologyEx(black, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    return np.where(background[..., None] > 0, np.uint8(GLASS), pixels)
