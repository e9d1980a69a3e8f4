"""Which files are slides, and when two names mean the same slide."""

from collections.abc import Iterable
from pathlib import Path

SLIDE_SUFFIXES = (
    *(
        ".tif",
        ".tiff",
        ".svs",
        ".ndpi",
        ".mrxs",
        ".scn",
        ".bif",
        ".vms",
        ".vmu",
        ".svslide",
        ".dcm",
        ".czi",
        ".qptiff",
        ".avs",
    ),
    *(".png", ".jpg", ".jpeg"),
)
MASK_ENDINGS = ("_mask", "_tissue")


def slide_key(name: str) -> str:
    """`Tumor_001.tif` and `tumor_001` are one slide."""
    name = name.strip().casefold()
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in SLIDE_SUFFIXES else name


def only_slides(paths: Iterable[Path]) -> list[Path]:
    """Slides and images, without hidden files, and without masks such as `a_mask.png` beside `a.svs`."""
    images = sorted(
        path for path in paths if path.suffix.lower() in SLIDE_SUFFIXES and not path.name.startswith(".")
    )
    stems = {path.with_suffix("").as_posix().lower() for path in images}
    masks = {stem + ending for stem in stems for ending in MASK_ENDINGS}
    return [path for path in images if path.with_suffix("").as_posix().lower() not in masks]
