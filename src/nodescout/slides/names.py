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


def slides_in(folder: Path) -> list[Path]:
    """Slides and images directly in a folder, without hidden files and masks."""
    return [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in SLIDE_SUFFIXES
        and not path.name.startswith(".")
        and not path.stem.lower().endswith(MASK_ENDINGS)
    ]
