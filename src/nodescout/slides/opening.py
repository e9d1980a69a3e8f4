"""Chooses the back end for a file, and joins its scenes into one frame.

NodeScout reads these itself, and on the stored levels of a rightly tagged file gives OpenSlide's pixels:

- TIFF: tiles or strips; levels in pages, in SubIFDs, or none; interleaved or planar; 8 or 16 bits; JPEG, JPEG
  2000, JPEG XL, WebP, PNG, LZW, Deflate, Zstandard or no compression. One compressed strip may have 179
  megapixels.
- DICOM: with or without suffixes; full or sparse; JPEG, JPEG 2000 or no compression.
- OME-Zarr.

Only in those is an empty tile of a small level filled from a finer one. Other scanners' formats go through
OpenSlide. In all, omitted tiles, transparency and a black background are glass, and label, macro and
thumbnail images are left out.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import openslide

from nodescout.core.errors import NodeScoutError, require
from nodescout.slides.backends.image_source import ImageSource
from nodescout.slides.backends.leica_pictures import in_openslides_frame, leica_pictures
from nodescout.slides.backends.openslide_source import OpenSlideSource
from nodescout.slides.backends.pictures import NO_SCAN, Picture, has_shape_of, scenes_among
from nodescout.slides.backends.scene_source import SceneSource
from nodescout.slides.backends.shared_file import SharedFile
from nodescout.slides.backends.source import BRIGHTFIELD_ONLY, CONVERT, PixelSource, UnsupportedError
from nodescout.slides.backends.tiff_metadata import page_kind, page_resolution
from nodescout.slides.backends.tiff_pages import GREY, TiffImage, tiles_of
from nodescout.slides.backends.tiff_pictures import tiff_pictures
from nodescout.slides.backends.tiled_source import StoredLevel, TiledSource
from nodescout.slides.checks import check_last_tiles, check_parts, checked_pages
from nodescout.slides.dicom_series import DICOM_SUFFIXES, NO_SLIDE, series_in, series_of, series_uid
from nodescout.slides.names import is_zarr
from nodescout.slides.resolution import Resolution, best_record
from nodescout.slides.scenes import Scene, arrange, frame_of

# OpenSlide's names for the TIFFs whose tiles lie on a plain grid. Those of other vendors may overlap.
ANY_TIFF = None, "generic-tiff"
A_PAGE_FOR_EACH_LEVEL = "aperio", "argos", "huron", "philips"


@dataclass(frozen=True)
class Scan:
    """One scene's pixels."""

    source: PixelSource
    resolution: Resolution
    name: str = ""


Opened = tuple[list[Scan], Mapping[str, str]]  # with OpenSlide's properties, if it was asked


@dataclass(frozen=True)
class SlideFile:
    source: PixelSource
    resolution: Resolution
    scenes: tuple[Scene, ...]  # none, if the frame is the file's one scene as it is stored
    properties: Mapping[str, str]  # OpenSlide's, if it was asked


def slide_in(path: Path) -> Path:
    """The path itself, or for the folder of one DICOM slide, its largest file."""
    if path.is_dir() and not is_zarr(path):
        series = series_in(path)
        require(len(series) == 1, f"{path} is not a file, nor the folder of one DICOM slide.")
        return series[0][0]
    require(path.exists(), f"{path} is not a file.")
    require(path.is_file() or path.is_dir(), f"{path} is a pipe or a device. Copy the slide to a file.")
    return path


def open_file(path: Path, direct: bool) -> SlideFile:
    """`direct=False` leaves the file to OpenSlide, if that sees all of it."""
    scans, properties = (
        (_scans(path, _zarr_pictures(path)), {}) if path.is_dir() else _open_scans(path, direct)
    )
    unplaced = [
        Scene(scan.name, scan.source.levels[0].width_px, scan.source.levels[0].height_px) for scan in scans
    ]
    scenes, resolution = arrange(unplaced, [scan.resolution for scan in scans])
    source = (
        SceneSource(scenes, [scan.source for scan in scans], frame_of(scenes)) if scenes else scans[0].source
    )
    return SlideFile(source, resolution, scenes, properties)


def _open_scans(path: Path, direct: bool) -> Opened:
    check_parts(path)
    images, vendor, series = checked_pages(path), openslide.OpenSlide.detect_format(path), series_uid(path)
    require(
        series != NO_SLIDE,
        f"{path} is DICOM, but no whole-slide image. Pass the folder of the slide's files.",
    )
    if series and direct:
        from nodescout.slides.backends.dicom_pictures import dicom_pictures

        try:
            return _scans(path, dicom_pictures(series_of(path))), {}
        except UnsupportedError as unsupported:
            return _through_openslide(path, images, unsupported)
    if images and vendor in (*ANY_TIFF, *A_PAGE_FOR_EACH_LEVEL):
        return _open_tiff(path, images, vendor, direct)
    if vendor == "leica" and direct:
        with suppress(UnsupportedError):
            if found := _open_leica(path, images):
                return found
    if vendor:
        return _through_openslide(path, images)
    require(
        not series and path.suffix.lower() not in DICOM_SUFFIXES,
        f"{path} is truncated or its header is damaged. Copy it again.",
    )
    image = ImageSource(path)
    return [Scan(image, image.resolution)], {}


def _open_tiff(path: Path, images: list[TiffImage], vendor: str | None, direct: bool) -> Opened:
    opened, file = _described_by_openslide(path) if vendor else None, SharedFile(path)
    try:
        pictures = opened and vendor in A_PAGE_FOR_EACH_LEVEL and _vendors_pyramid(file, images, opened)
        scans = _scans(path, pictures or tiff_pictures(file, images))
    except UnsupportedError as unsupported:
        file.close()
        full_pages = [page for page, *_ in images if not (page.is_reduced or NO_SCAN.search(page_kind(page)))]
        if len(full_pages) > 1 and vendor in ANY_TIFF:  # another reader would see only the first
            raise
        if vendor:
            return _through_openslide(path, images, unsupported)
        try:
            return [Scan(ImageSource(path), page_resolution(images[0][0]))], {}
        except NodeScoutError:
            raise unsupported from None
    except NodeScoutError:
        file.close()
        raise
    if opened and not direct and [scan.source.levels[0] for scan in scans] == opened.levels[:1]:
        file.close()
        (scan,), properties = _through_openslide(path, images)
        return [replace(scan, resolution=scans[0].resolution)], properties
    return scans, opened.properties if opened else {}


def _open_leica(path: Path, images: list[TiffImage]) -> Opened | None:
    """Regions at different magnifications, which OpenSlide refuses, are scenes."""
    opened, pictures = _described_by_openslide(path), leica_pictures(SharedFile(path), images)
    scans = _scans(path, pictures) if pictures else []
    if not opened:
        return (scans, {}) if scans else None
    source = in_openslides_frame(pictures, opened)
    return (
        ([Scan(source, best_record(opened.resolution, scans[0].resolution))], opened.properties)
        if source
        else None
    )


def _described_by_openslide(path: Path) -> OpenSlideSource | None:
    """Closed again, for its levels and properties. It refuses many a TIFF that tifffile reads."""
    try:
        source = OpenSlideSource(path)
    except NodeScoutError:
        return None
    source.close()
    return source


def _vendors_pyramid(file: SharedFile, images: list[TiffImage], opened: OpenSlideSource) -> list[Picture]:
    """The tiled pages as the levels that OpenSlide found, or nothing if they are not just those."""
    pages = sorted((page for page, *_ in images if page.is_tiled), key=lambda page: -page.imagewidth)
    levels = opened.levels
    sizes = [(level.width_px, level.height_px) for level in levels]
    if (
        len(pages) != len(levels)
        or any(a.downsample >= b.downsample for a, b in pairwise(levels))
        or not all(has_shape_of(sizes[0], size) for size in sizes)  # OpenSlide takes a scene for a level
    ):
        return []
    _check_colour(file.path, images)
    stored = [StoredLevel(level, tiles_of(file, [page])) for level, page in zip(levels, pages, strict=True)]
    return [Picture(stored, resolution=best_record(opened.resolution, page_resolution(pages[0])))]


def _through_openslide(
    path: Path, images: list[TiffImage], unsupported: UnsupportedError | None = None
) -> Opened:
    """`unsupported` is why the direct path stepped aside, which is the cause if OpenSlide fails too."""
    _check_colour(path, images)
    try:
        source = OpenSlideSource(path)
    except NodeScoutError as error:
        raise unsupported or error from None
    if not images:
        check_last_tiles(path, source)
    source.check_colour()
    tagged = [
        page_resolution(page) for page, *_ in images[:1] if page.imagewidth == source.levels[0].width_px
    ]
    return [Scan(source, best_record(source.resolution, *tagged))], source.properties


def _check_colour(path: Path, images: list[TiffImage]) -> None:
    largest = max(
        (page for page, *_ in images), key=lambda page: page.imagewidth * page.imagelength, default=None
    )
    require(
        largest is None or largest.photometric not in GREY,
        f"{path} holds grey channels, not RGB. {BRIGHTFIELD_ONLY}",
    )


def _zarr_pictures(folder: Path) -> list[Picture]:
    require(
        find_spec("zarr"),
        f"{folder} needs the zarr extra. Run pip install '.[zarr]' in NodeScout's folder.",
    )
    from nodescout.slides.backends.zarr_pictures import zarr_pictures

    return zarr_pictures(folder)


def _scans(path: Path, pictures: Sequence[Picture]) -> list[Scan]:
    scenes = scenes_among(pictures)
    if error := max(scenes, key=lambda scene: scene.area_px).levels[0].tiles.common_error():
        raise UnsupportedError(
            f"{path} has tiles that cannot be decoded: {error}. If other software shows this copy, "
            f"it uses a rare variant of its codec. {CONVERT} If not, it is damaged: copy it again."
        )
    return [Scan(TiledSource(scene.levels), scene.resolution, scene.name) for scene in scenes]
