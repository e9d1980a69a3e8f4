"""Which files are slides, and when two names mean the same slide."""

from pathlib import Path

SLIDE_SUFFIXES = (
    *(".tif", ".tiff", ".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".dcm", ".czi"),
    *(".png", ".jpg", ".jpeg"),
)
MASK_ENDINGS = ("_mask", "_tissue")


def slide_key(name: str) -> str:
    """`Tumor_001.tif` and `tumor_001` are one slide."""
    name = name.strip().casefold()
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in SLIDE_SUFFIXES else name


def is_slide(path: Path) -> bool:
    """By name: a slide or an image, but not a hidden file or a mask."""
    is_extra = path.name.startswith(".") or path.stem.lower().endswith(MASK_ENDINGS)
    return path.suffix.lower() in SLIDE_SUFFIXES and not is_extra


def slides_in(folder: Path) -> list[Path]:
    return sorted(filter(is_slide, folder.iterdir()))
