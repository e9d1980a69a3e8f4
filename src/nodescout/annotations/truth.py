"""A slide's annotated tumour, from any supported file.

The shapes that each format gives, and then what names their class:

- ASAP `.xml`: Polygon, spline, rectangle, dot, point set. The group.
- QuPath `.geojson` or `.json`, also as `.gz` or `.zip`: Polygons with holes, points, lines. The class or,
  with none, the object's name.
- ImageScope `.xml`: Pen, rectangle, ellipse, arrow, counter. Negative regions are cut out. The region's text
  if that has a meaning, else the layer's name (`Layer 1` if unnamed).
- HALO `.annotations` or `.xml`: Polygon, rectangle, ellipse, pin, open line. A negative region is a hole in
  its layer. The layer's name. A file's only layer is tumour if it is still called `Layer N`.
"""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from shapely import MultiPolygon

from nodescout.annotations.classes import RESULT_STEM, classes_file, is_result
from nodescout.annotations.compressed import read_start
from nodescout.annotations.formats import asap, halo, imagescope
from nodescout.annotations.formats.mask_image import read_mask
from nodescout.annotations.formats.mask_tiff import TIFF_SUFFIXES
from nodescout.annotations.formats.qupath import qupath_shapes, stated_image
from nodescout.annotations.formats.xml_common import parse_xml
from nodescout.annotations.origins import (
    ambiguous_origin,
    declared_image,
    lies_within,
    only_fitting_image,
    origins_file,
    placed,
)
from nodescout.annotations.shapes import MAX_COORDINATE_PX
from nodescout.annotations.shapes_to_tumor import tumor_from_shapes
from nodescout.core.errors import NodeScoutError, require
from nodescout.core.geometry import Box, Grid
from nodescout.slides.names import SLIDE_SUFFIXES, slide_key
from nodescout.slides.scenes import Scene
from nodescout.slides.viewer_images import BOUNDS, FRAME, images_at_bounds

XML_SUFFIXES = (".xml", ".xml.gz", ".annotations")
OUTLINE_SUFFIXES = (*XML_SUFFIXES, ".geojson", ".geojson.gz", ".geojson.zip")
MAYBE_GEOJSON = (".json", ".json.gz", ".zip", ".gz")  # in a folder, these count only if they look like it
# They are found so that each is refused by name. Passed over, its slide would count as normal.
UNREADABLE = (".qpdata", ".ndpa")
MASK_SUFFIXES = (".png", *TIFF_SUFFIXES)
# QuPath names an export after its image, which may be `a.czi - Scene #1`.
IMAGE_IN_FILE = re.compile(f"({'|'.join(map(re.escape, SLIDE_SUFFIXES))}) - .*", re.IGNORECASE)


class Frame(Protocol):
    """An open slide, or a saved result of one."""

    @property
    def grid(self) -> Grid: ...

    @property
    def viewer_images(self) -> Sequence[Scene]: ...


def truth_on(
    frame: Frame, path: Path, has_tumor: bool | None = None, mask_downsample: int | None = None
) -> MultiPolygon:
    """`read_truth` for a slide that is at hand."""
    frame_px = frame.grid.width_px, frame.grid.height_px
    return read_truth(
        path, frame_px, has_tumor, viewer_images=frame.viewer_images, mask_downsample=mask_downsample
    )


def read_truth(
    path: Path,
    frame_px: tuple[int, int] | None = None,
    has_tumor: bool | None = None,
    bounds_px: tuple[int, int] = (0, 0),
    *,
    viewer_images: Sequence[Scene] = (),
    mask_downsample: int | None = None,
) -> MultiPolygon:
    """Tumour outlines in level-0 pixels, from ASAP, ImageScope or HALO XML, QuPath's GeoJSON, or a mask.

    `frame_px` is the slide's width and height, and `has_tumor` its label, where they are known.
    `viewer_images` are those that it may have been drawn on. Failing them, `bounds_px` is the corner of the
    scanned area. `mask_downsample` chooses the level of a mask's pyramid.
    """
    require(path.is_file(), f"{path} is not a file.")
    suffix = _suffix(path)
    require(
        suffix in (*OUTLINE_SUFFIXES, *MAYBE_GEOJSON, *MASK_SUFFIXES),
        f"{path} is no kind of annotation. "
        "Give GeoJSON, XML from ASAP, ImageScope or HALO, or a PNG or TIFF mask.",
    )
    images = viewer_images or images_at_bounds(frame_px or (int(MAX_COORDINATE_PX),) * 2, bounds_px)
    if suffix in MASK_SUFFIXES:
        tumor = read_mask(path, frame_px, has_tumor, images if frame_px else (), mask_downsample)
    elif suffix in XML_SUFFIXES:
        tumor = _from_xml(path, images)
    else:
        tumor = _from_geojson(path, images, is_slide_known=frame_px is not None)
    if frame_px and not tumor.is_empty:
        width, height = frame_px
        require(
            lies_within(tumor, Box(0, 0, width, height)),
            f"{path} has outlines outside its slide of {width} x {height} px. Is it another slide's?",
        )
    marked, labelled = ("no tumour", "tumour") if tumor.is_empty else ("tumour", "normal")
    require(
        has_tumor in (None, not tumor.is_empty),
        f"{path} marks {marked}, but its slide's label is {labelled}. Correct one of them.",
    )
    return tumor


def annotation_hash(path: Path) -> str:
    """Changes whenever the file does, or a table that says how to read it."""
    tables = [table for table in (classes_file(path), origins_file(path)) if table.is_file()]
    return hashlib.sha256(b"".join(each.read_bytes() for each in (path, *tables))).hexdigest()


def find_truths(folder: Path) -> dict[str, Path]:
    """A folder's annotations, by slide key: outlines, else `NAME_mask.*`, else `NAME.png|tif`.

    The last form counts only in a folder with neither of the others, since slides have those names too.
    """
    require(folder.is_dir(), f"{folder} is not a folder.")
    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    images = {slide_key(path.name): path for path in files if path.suffix.lower() in MASK_SUFFIXES}
    masks = {key.removesuffix("_mask"): path for key, path in images.items() if key.endswith("_mask")}
    outlines: dict[str, Path] = {}
    for path in files:
        if _suffix(path) in OUTLINE_SUFFIXES or (
            _suffix(path) in MAYBE_GEOJSON and _looks_like_geojson(path)
        ):
            first = outlines.setdefault(_annotated_slide(path), path)
            require(first is path, f"{first} and {path.name} annotate the same slide. Move one away.")
    unreadable = {_annotated_slide(path): path for path in files if _suffix(path) in UNREADABLE}
    return unreadable | ((masks | outlines) or images)


def _suffix(path: Path) -> str:
    """In lower case, with that of any compression: `.geojson.gz`."""
    both = "".join(path.suffixes[-2:]).lower()
    return both if both in (*OUTLINE_SUFFIXES, *MAYBE_GEOJSON) else path.suffix.lower()


def _annotated_slide(path: Path) -> str:
    return slide_key(IMAGE_IN_FILE.sub(r"\1", path.name[: -len(_suffix(path))]))


def _looks_like_geojson(path: Path) -> bool:
    with suppress(NodeScoutError):
        return bool(re.search(rb'"Feature(Collection)?"|"(Multi)?Polygon"', read_start(path, 1 << 16)))
    return False


def _from_geojson(path: Path, images: Sequence[Scene], is_slide_known: bool) -> MultiPolygon:
    shapes = qupath_shapes(path)
    drawn = tumor_from_shapes(path, shapes)
    if drawn.is_empty or (is_slide_known and not images):
        return drawn
    image = (declared_image(path, images) if images else None) or stated_image(shapes)
    if images and not image:
        # Release 0.1 stated no origin in its own outlines, and counted from the bounds.
        is_own = path.name == f"{RESULT_STEM}.geojson" and images[0].name == BOUNDS
        has_choice = is_slide_known and len(images) > 1 and not is_own
        image = only_fitting_image(path, drawn, images) if has_choice else images[0]
    return placed(drawn, image) if image else drawn


def _from_xml(path: Path, images: Sequence[Scene]) -> MultiPolygon:
    root = parse_xml(path)
    is_asap, is_halo = root.tag == asap.ROOT, halo.is_halo(root)
    require(
        is_asap or is_halo or imagescope.is_imagescope(root),
        f"{path} is neither ASAP's nor ImageScope's nor HALO's XML. Export it as one of those or GeoJSON.",
    )
    shapes_in = asap.asap_shapes if is_asap else halo.halo_shapes if is_halo else imagescope.imagescope_shapes
    drawn = tumor_from_shapes(path, list(shapes_in(path, root)))
    if drawn.is_empty or not images:
        return drawn
    whole = next((image for image in images if image.name == FRAME), None)
    if is_asap and (whole or is_result(path)):  # it reads with OpenSlide, and never crops
        return placed(drawn, whole or images[0])
    # ImageScope shows a Leica slide cropped and turned, and the file records neither.
    require(
        is_asap or is_halo or images[0].name != BOUNDS,
        f"{path} is ImageScope's, whose coordinates cannot be placed on a slide with a bounds offset. "
        "Bring the outlines into QuPath or ASAP, and export them from there.",
    )
    # The vendors' viewers do not crop a plain TIFF. What HALO does with other slides is not documented.
    image = whole if whole is images[0] else declared_image(path, images)
    if not image:
        raise ambiguous_origin(path, images)
    return placed(drawn, image)
