"""An evaluation replaces an earlier evaluation's files, and no others."""

import json
from contextlib import suppress
from pathlib import Path

from nodescout.errors import require
from nodescout.files import METRICS, PathLike, check_folder

SLIDES = "slides.csv"  # which is also what users call their lists of slides
SLIDES_START = b"slide,label,tumor_probability,grade,lesions,"


def check_out(out: PathLike | None, writes_slides: bool = False) -> None:
    """Before any work."""
    check_folder(out)
    if out is None:
        return
    metrics, slides = Path(out, METRICS), Path(out, SLIDES)
    replaceable = {metrics: _is_evaluation, slides: lambda path: path.read_bytes().startswith(SLIDES_START)}
    for path in (metrics, slides) if writes_slides else (metrics,):
        require(
            not path.exists() or replaceable[path](path),
            f"{path} is no evaluation's, and would be replaced. Pass another out=.",
        )


def _is_evaluation(path: Path) -> bool:
    with suppress(ValueError, TypeError):
        return {"format", "seen", "weights"} <= set(json.loads(path.read_bytes()))
    return False
