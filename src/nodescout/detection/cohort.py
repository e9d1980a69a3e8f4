"""Which slides `slide=` means."""

import glob
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nodescout.errors import require
from nodescout.files import PathLike
from nodescout.slides.names import is_slide, slides_in
from nodescout.slides.patients import camelyon17_identity
from nodescout.slides.slide_table import mpp_in, path_in, read_slide_table


@dataclass(frozen=True)
class CohortSlide:
    path: Path
    mpp: float | None = None
    patient: str | None = None
    node: str | None = None


@dataclass(frozen=True)
class Cohort:
    slides: list[CohortSlide]
    is_one_file: bool = False
    lists_patients: bool = False  # else patients come from CAMELYON17's names, and have five nodes each

    def __post_init__(self) -> None:
        first: dict[str, CohortSlide] = {}
        for slide in self.slides:
            twin = first.setdefault(slide.path.stem.casefold(), slide)
            require(
                twin is slide,
                f"{twin.path} and {slide.path} would share one result folder. Rename one, or run them apart.",
            )


def find_cohort(slides: PathLike, mpp: float | None = None) -> Cohort:
    """From a slide, a folder, a glob or a CSV."""
    path = Path(slides).expanduser()
    if path.is_dir():
        found = slides_in(path)
        require(
            found,
            f"{path} holds no slides. For those in its subfolders, pass a glob such as '{path}/**/*.tif'.",
        )
    elif path.is_file():
        return (
            _from_table(path, mpp)
            if path.suffix.lower() in (".csv", ".tsv", ".txt")
            else Cohort(_named([path], mpp), True)
        )
    else:
        found = sorted(filter(is_slide, map(Path, glob.glob(str(path), recursive=True))))  # noqa: PTH207
        require(found, f"{path} does not exist, and matches no slides.")
    return Cohort(_named(found, mpp))


def _named(paths: Iterable[Path], mpp: float | None) -> list[CohortSlide]:
    return [CohortSlide(path, mpp, *(camelyon17_identity(path.name) or ())) for path in paths]


def _from_table(path: Path, mpp: float | None) -> Cohort:
    rows = read_slide_table(path, headerless=("slide",))
    lists_patients = any(row["patient"] for row in rows)
    slides, spellings = [], dict[str, str]()
    for row in rows:
        file, resolution = path_in(row, "slide"), mpp_in(row) or mpp
        if not lists_patients:
            slides += _named([file], resolution)
            continue
        if not row["patient"]:
            raise row.error(f"{file.name} has no patient, so it could be missing from a stage. Fill it in.")
        patient = spellings.setdefault(row["patient"].casefold(), row["patient"])
        slides.append(CohortSlide(file, resolution, patient, row["node"].casefold() or None))
    return Cohort(slides, lists_patients=lists_patients)
