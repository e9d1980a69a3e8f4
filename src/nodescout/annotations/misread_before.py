"""The annotations that release 0.1 could misread, so that the patches it cut from them are not reused."""

from contextlib import suppress
from pathlib import Path

from openslide import OpenSlide, OpenSlideError
from PIL.PngImagePlugin import PngImageFile
from tifffile import PHOTOMETRIC, TiffFile

from nodescout.annotations.compressed import read_start
from nodescout.annotations.formats.mask_classes import tumor_pixels
from nodescout.annotations.formats.mask_image import DECODING_ERRORS, read_mask_pixels
from nodescout.annotations.formats.mask_tiff import TIFF_SUFFIXES
from nodescout.core.errors import NodeScoutError

SLIDES_WITH_SEVERAL_ORIGINS = ".scn", ".mrxs", ".czi"


def may_have_been_misread(annotation: Path, slide: Path) -> bool:
    """True for HALO's XML, a mask in colour or of doubtful classes, and GeoJSON of doubtful origin."""
    suffix = annotation.suffix.lower()
    if suffix == ".xml":
        return b"<V " in read_start(annotation, 1 << 16)
    with suppress(*DECODING_ERRORS):  # reading the mask will give the cause
        if suffix == ".png":
            with PngImageFile(annotation) as image:
                return image.mode in ("P", "RGB", "RGBA") or _has_doubtful_classes(annotation)
        if suffix in TIFF_SUFFIXES:
            with TiffFile(annotation) as tiff:
                page = tiff.pages.first
                if page.photometric == PHOTOMETRIC.PALETTE or page.samplesperpixel > 1:
                    return True
                if (smallest := tiff.pages[-1]).shape == page.shape:
                    return _has_doubtful_classes(annotation)
                # A pyramid is slow to read, and only a white background changed its meaning.
                return bool(smallest.asarray()[[0, -1]].min() > 127)
    return suffix in (".geojson", ".json") and _has_several_origins(slide)


def _has_doubtful_classes(mask: Path) -> bool:
    """Whether a grey mask's values follow no convention. Release 0.1 took the highest for tumour."""
    try:
        tumor_pixels(mask, read_mask_pixels(mask), None)
    except NodeScoutError:
        return True
    return False


def _has_several_origins(slide: Path) -> bool:
    """A plain TIFF has bounds too, if it leaves out its first tiles. Release 0.1 always counted from them."""
    if slide.suffix.lower() in SLIDES_WITH_SEVERAL_ORIGINS:
        return True
    with suppress(OpenSlideError), OpenSlide(slide) as opened:  # release 0.1 knew no others' bounds
        return any(int(opened.properties.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
    return False
