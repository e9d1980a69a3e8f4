"""A slide's annotated tumour, from any supported file."""

from pathlib import Path

from shapely import MultiPolygon

from nodescout.errors import require
from nodescout.slides.asap import read_asap
from nodescout.slides.names import slide_key
from nodescout.slides.raster_truth import TIFF_SUFFIXES, read_mask

MASK_SUFFIXES = (".png", *TIFF_SUFFIXES)
OVERHANG = 0.02  # of the frame: outlines are often drawn a little past the edge


def read_truth(
    path: Path, frame_px: tuple[int, int] | None = None, has_tumor: bool | None = None
) -> MultiPolygon:
    """Tumour outlines in level-0 pixels, from ASAP XML or a mask.

    `frame_px` is the slide's width and height, and `has_tumor` its label, where they are known.
    """
    require(path.is_file(), f"{path} is not a file.")
    suffix = path.suffix.lower()
    require(suffix in (".xml", *MASK_SUFFIXES), f"{path} is neither ASAP XML nor a PNG or TIFF mask.")
    tumor = read_asap(path) if suffix == ".xml" else read_mask(path, frame_px, has_tumor)
    if frame_px and not tumor.is_empty:
        (left, top, right, bottom), (width, height) = tumor.bounds, frame_px
        require(
            min(left, top, width - right, height - bottom) >= -OVERHANG * max(frame_px),
            f"{path} has outlines outside its slide of {width} x {height} px. Is it another slide's?",
        )
    marked, labelled = ("no tumour", "tumour") if tumor.is_empty else ("tumour", "normal")
    require(
        has_tumor in (None, not tumor.is_empty),
        f"{path} marks {marked}, but its slide's label is {labelled}. Correct one of them.",
    )
    return tumor


def find_truths(folder: Path) -> dict[str, Path]:
    """Annotation files in a folder, by slide key: `NAME.xml`, else `NAME_mask.*`, else `NAME.png|tif`.

    The last form counts only in a folder with neither of the others, since slides have those names too.
    """
    require(folder.is_dir(), f"{folder} is not a folder.")
    files = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    images = {slide_key(path.name): path for path in files if path.suffix.lower() in MASK_SUFFIXES}
    masks = {key.removesuffix("_mask"): path for key, path in images.items() if key.endswith("_mask")}
    outlines = {path.stem.casefold(): path for path in files if path.suffix.lower() == ".xml"}
    return (masks | outlines) or images
