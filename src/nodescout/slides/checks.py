"""Refuses bad slides before any work: incomplete copies, other kinds of microscopy, and oversized frames."""

import logging
import struct
from itertools import chain
from pathlib import Path

import numpy as np
import tifffile

from nodescout.core.errors import NodeScoutError, require
from nodescout.core.geometry import Box, Grid, Pixels
from nodescout.slides.backends.source import BRIGHTFIELD_ONLY, CONVERT, PixelSource
from nodescout.slides.backends.tiff_pages import LAZY_TAGS, TiffImage
from nodescout.slides.names import CLOSED_FORMATS, HAMAMATSU_INDEXES, hamamatsu_parts

TIFF_STARTS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
MAX_CELLS = 80_000_000  # 4,800 mm2; a double-width slide, 75 x 50 mm, has 62 million
THUMBNAIL_PX = 2_000_000  # a level up to this size is looked at on opening
DARK, LIT = 40, 64  # grey levels


def check_parts(path: Path) -> None:
    """Refuses a closed format, and a slide that was copied without the files that hold its pixels."""
    suffix = path.suffix.lower()
    if suffix in CLOSED_FORMATS:
        raise NodeScoutError(
            f"{path} is in the {CLOSED_FORMATS[suffix]} format, which cannot be read. {CONVERT}"
        )
    if suffix == ".mrxs":
        index = path.with_suffix("") / "Slidedat.ini"
        require(
            index.is_file(),
            f"{path} is only a thumbnail: its data folder {index.parent.name}/ is missing or incomplete. "
            "Copy that folder beside it.",
        )
        require(path.suffix == suffix, f"{path} must end in .mrxs, in small letters. Rename it.")
    if suffix in HAMAMATSU_INDEXES:
        for part in hamamatsu_parts(path):
            require(part.is_file(), f"{path} lacks its part {part.name}. Copy that file beside it.")


def checked_pages(path: Path) -> list[TiffImage]:
    """The pages of a whole TIFF, or none for another kind of file."""
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise NodeScoutError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    require(start, f"{path} is empty. Copy or scan it again.")
    if start not in TIFF_STARTS:
        return []
    images, size = _linked_pages(path), path.stat().st_size
    require(
        images and all(_ends_by(page, size) for image in images for page in image),
        f"{path} is truncated or its index is damaged: it points past its {size:,} bytes. Copy it again.",
    )
    return images


def _linked_pages(path: Path) -> list[TiffImage]:
    """The TIFF's pages, or none if their chain breaks off, which tifffile only logs."""

    def silence(_: logging.LogRecord) -> bool:
        return False

    tifffile.logger().addFilter(silence)
    try:
        with tifffile.TiffFile(path) as tiff:
            pages = [page.aspage() for page in tiff.pages]
            images = [[page, *(sub.aspage() for sub in page.pages or ())] for page in pages]
            for page in chain.from_iterable(images):
                for code in LAZY_TAGS:
                    page.tags.valueof(code)
            if any(len(image) <= np.count_nonzero(image[0].subifds or ()) for image in images):
                return []
            last, layout = pages[-1].offset, tiff.tiff
            tiff.filehandle.seek(last)
            (tags,) = struct.unpack(layout.tagnoformat, tiff.filehandle.read(layout.tagnosize))
            tiff.filehandle.seek(last + layout.tagnosize + tags * layout.tagsize)
            return images if tiff.filehandle.read(layout.offsetsize) == bytes(layout.offsetsize) else []
    except (ValueError, IndexError, KeyError, TypeError, RuntimeError, OSError, struct.error):
        return []
    finally:
        tifffile.logger().removeFilter(silence)


def _ends_by(page: tifffile.TiffPage, size: int) -> bool:
    offsets, sizes = np.array(page.dataoffsets, float), np.array(page.databytecounts, float)
    return 0 < len(offsets) == len(sizes) and bool(((offsets + sizes <= size) | (sizes == 0)).all())


def check_last_tiles(path: Path, source: PixelSource) -> None:
    """Refuses a truncated file that is no TIFF, by reading the last tile of each level."""
    for index, level in enumerate(source.levels):
        for gap in source.read(index, Box(level.width_px - 1, level.height_px - 1, 1, 1))[1]:
            require(gap.error is None, f"{path} is truncated: {gap.error}. Copy it again.")


def check_size(path: Path, grid: Grid) -> None:
    rows, columns = grid.shape
    width_mm, height_mm = grid.width_px * grid.mpp / 1000, grid.height_px * grid.mpp / 1000
    require(
        rows * columns <= MAX_CELLS,
        f"{path} spans {width_mm:.0f} x {height_mm:.0f} mm at {grid.mpp:.3g} mpp, past the limit of "
        f"{MAX_CELLS * grid.cell_mm2:,.0f} mm2. Pass the right mpp=, or split the scan.",
    )


def check_thumbnail(path: Path, source: PixelSource) -> None:
    """Refuses fluorescence on opening. A slide with no small level is checked at its overview instead."""
    index, level = [(index, level) for index, level in enumerate(source.levels) if level.shrink == 1][-1]
    if level.width_px * level.height_px <= THUMBNAIL_PX:
        check_brightfield(path, source.read(index, Box(0, 0, level.width_px, level.height_px))[0])


def check_brightfield(path: Path, picture: Pixels) -> None:
    """Refuses fluorescence, which is pure colours on black. H&E passes light in every channel."""
    step = 1 + max(picture.shape) // 256
    channels = np.ascontiguousarray(picture[::step, ::step].transpose(2, 0, 1))
    darkest = channels.min(axis=0)
    scanned = darkest < 255
    signal = scanned & (channels.max(axis=0) > DARK)
    if 0 < signal.sum() < 0.75 * scanned.sum():
        require((darkest[signal] > LIT).mean() > 0.2, f"{path} glows on a dark field. {BRIGHTFIELD_ONLY}")
