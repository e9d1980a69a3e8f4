"""Chooses the folder under `out` for each slide's result."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nodescout.core.errors import NodeScoutError
from nodescout.core.files import absolute_path, digest
from nodescout.detection.patient_lists import PATIENT_LISTS
from nodescout.reports.cohort_table import COHORT
from nodescout.reports.html.cohort_page import INDEX
from nodescout.reports.patient_tables import PATIENTS, SUBMISSION
from nodescout.results.record import FailureRecord, Record
from nodescout.results.review_file import REVIEW
from nodescout.results.saved_result import EARLIER_SUMMARY, SUMMARY, record_in
from nodescout.results.summary_file import read_summary
from nodescout.slides.identity import slide_fingerprint
from nodescout.slides.names import slide_name

FILES_OF_OUT = INDEX, COHORT, PATIENTS, SUBMISSION, PATIENT_LISTS, "multirun.yaml"  # the last is Hydra's
MAX_NAME_BYTES = 255


def result_folders(out: Path, slides: Sequence[Path]) -> list[Path]:
    """`out/<name>`, unless that name is taken or unfit for a folder: then a hash of the path is added.

    No slide's choice depends on the others' progress, so parts and reruns all choose alike.
    """
    names = [_in_any_case(slide_name(slide)) for slide in slides]
    counts = Counter(names)
    return [_folder(out, slide, counts[name] > 1) for slide, name in zip(slides, names, strict=True)]


def folder_names(slide: Path) -> tuple[str, str]:
    """The two names that a slide's folder may have: with the hash, and without."""
    name, ending = slide_name(slide), f"-{digest(absolute_path(slide))[:8]}"
    start = name[:MAX_NAME_BYTES]
    while len(os.fsencode(start + ending)) > MAX_NAME_BYTES:
        start = start[:-1]
    return (start + ending).lstrip("."), name


def _folder(out: Path, slide: Path, shares_name: bool) -> Path:
    hashed_name, name = folder_names(slide)
    hashed, plain = out / hashed_name, out / name
    if hashed.exists() or not _can_name_a_folder(name) or _is_in_the_way(plain, slide):
        return hashed
    earlier = record_in(plain)
    if earlier is None:
        return hashed if shares_name or (plain / SUMMARY).exists() else plain
    if earlier.slide == absolute_path(slide):
        return plain
    return plain if not shares_name and _takes_over(slide, earlier, plain) else hashed


def _can_name_a_folder(name: str) -> bool:
    is_hidden_or_empty = name[:1] in ("", ".")
    is_too_long = len(os.fsencode(name)) > MAX_NAME_BYTES
    return not (is_hidden_or_empty or is_too_long or _in_any_case(name) in FILES_OF_OUT)


def _is_in_the_way(plain: Path, slide: Path) -> bool:
    """Whether that name is a file's, or that of a folder of the slide's own, as an MRXS has beside it."""
    if not plain.is_dir():
        return os.path.lexists(plain)
    own_folders = slide.parent, *([slide.with_suffix("")] if slide.suffix.lower() == ".mrxs" else [])
    return not (plain / SUMMARY).exists() and plain.resolve() in [own.resolve() for own in own_folders]


def _takes_over(slide: Path, earlier: Record, folder: Path) -> bool:
    """Whether the slide is the earlier one moved, or a good copy of one with no result and no review."""
    if isinstance(earlier, FailureRecord):
        if not any((folder / name).exists() for name in (EARLIER_SUMMARY, REVIEW)):
            return not os.path.exists(earlier.slide)  # noqa: PTH110 (pathlib raises on an overlong name)
        with suppress(NodeScoutError):
            earlier = read_summary(folder / EARLIER_SUMMARY)
    with suppress(OSError):
        return earlier.fingerprint == slide_fingerprint(slide)
    return False


def _in_any_case(name: str) -> str:
    """Equal for names that Windows or macOS takes for one."""
    return unicodedata.normalize("NFC", name).casefold().rstrip(". ")
