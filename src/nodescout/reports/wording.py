"""A slide's result in words, the same on every page and picture.

The headlines that need more than a grade:

- "At least ...": some tissue was not examined, or the largest lesion is cut off. A macrometastasis stands
  regardless, since no grade is higher.
- "Negative where examined": the sampler left some tissue out.
- "No grade: ...", "No tissue found": neither is a negative result.
"""

import math
import re
from pathlib import Path

from nodescout.findings.lesions import Lesion
from nodescout.results.note_text import note_text
from nodescout.results.record import FailureRecord, LesionRecord, Record, ResultRecord
from nodescout.slides.names import shown_name

GRADE_NAMES = {
    "negative": "Negative",
    "itc": "Isolated tumour cells",
    "micro": "Micrometastasis",
    "macro": "Macrometastasis",
}
UNGRADED = {"failed": "Failed", "no_tissue": "No tissue found", "partial": "No grade: partly read"}
REFUSED = {"not_he": "No grade: not H&E", "wrong_mpp": "No grade: wrong resolution"}
CAUSE_NAMES = {
    "damaged": "damaged",
    "inked": "inked",
    "out_of_focus": "out of focus",
    "faded": "faded",
    "not_sampled": "not sampled",
}


def file_name(record: Record) -> str:
    return shown_name(Path(record.slide))


def fully_examined(record: Record) -> bool:
    """Whether all the tissue was, but for unreadable patches that are too narrow to hide a deposit."""
    if not isinstance(record, ResultRecord) or record.status != "ok":
        return False
    only_patches = bool(record.unread) and all(area.cause != "not_sampled" for area in record.unread)
    return record.examined_fraction >= 1 or only_patches


def causes_to_scan_again(record: Record) -> list[str]:
    """The faults of the slide or its file that could hide a deposit, the one of largest area first."""
    if isinstance(record, FailureRecord):
        return []
    areas = sorted(record.unread, key=lambda area: -area.area_mm2)
    return [area.cause for area in areas if area.could_hide_deposit and area.cause != "not_sampled"]


def headline(record: Record) -> str:
    """The grade, which claims nothing about tissue that was not examined."""
    if isinstance(record, FailureRecord):
        return REFUSED[record.refusal] if record.refusal else UNGRADED[record.status]
    grade = record.grade
    if grade is None:
        return UNGRADED.get(record.status, "No grade")
    is_cut = grade != "negative" and bool(record.lesions) and record.lesions[0].at_least
    if (fully_examined(record) and not is_cut) or grade == "macro":
        return GRADE_NAMES[grade]
    return "Negative where examined" if grade == "negative" else f"At least {GRADE_NAMES[grade].lower()}"


def shortfall(record: Record) -> str:
    """What was not examined, and why. Empty if everything was."""
    if isinstance(record, FailureRecord):
        return without_folders(record.error, record)
    if record.status == "no_tissue":
        return "Nothing was examined. This is not a negative result."
    if fully_examined(record):
        causes = ", ".join(CAUSE_NAMES[area.cause] for area in record.unread)
        where = "in patches too narrow to hide a 0.2 mm deposit"
        return f"{amount(record.unread_mm2)} mm² is unread ({causes}), {where}." if causes else ""
    sentences = []
    if record.examined_fraction < 1:
        sentences.append(f"Only {percent(record.examined_fraction)} of the tissue was examined.")
    if record.status == "partial":
        sentences.append(f"{amount(record.unread_mm2)} mm² could not be read, and may hold tumour.")
    return " ".join(sentences)


def notes(record: Record) -> list[str]:
    if isinstance(record, FailureRecord):
        return []
    sentences = [without_folders(note_text(note), record) for note in record.notes]
    if record.provenance.seen_in_training:
        sentences.append("The model was trained on this slide.")
    return sentences


def sensitivity(record: ResultRecord) -> str:
    """How often the model found lesions of each size, which is what a negative result rules out."""
    measured = record.measured_sensitivity
    if measured is None:
        return "Sensitivity was not measured for this model and these settings."
    sizes = ", ".join(
        f"{size.called} of {size.total} at {size.diameter_um:g} µm ({size.called / size.total:.0%})"
        for size in measured.by_size
        if size.total
    )
    return f"Measured sensitivity, on {measured.data}: {sizes}."


def console_line(record: Record) -> str:
    """The whole result on one line."""
    if isinstance(record, FailureRecord):
        return f"{headline(record)}. {record.error}"
    largest = f", largest deposit {size(record.lesions[0])}" if record.lesions else ""
    sentences = [f"{headline(record)}{largest} ({sum(record.seconds.values()):.1f} s).", shortfall(record)]
    if record.measured_sensitivity:
        sentences.append(sensitivity(record))
    return " ".join(sentence for sentence in sentences + notes(record) if sentence)


def without_folders(message: str, record: Record) -> str:
    """Cuts paths down to file names: pages get passed on, and folders are often named after people."""
    if not re.search(r"[/\\]", message):  # which spares a large cohort two new patterns a slide
        return message
    name = re.escape(Path(record.slide).name)
    folders = rf"(?:(?!{name})[^/\\])*[^/\\\s][/\\]"  # a slash after a space starts another path
    message = re.sub(rf"(?<![^\s'(=])(?:[A-Z]:)?[/\\](?=\S)(?:{folders})*", "", message)
    return re.sub(rf"^.*?[/\\](?={name})", "", message)  # a relative path, as it was typed


def size(lesion: Lesion | LesionRecord) -> str:
    """A lesion that is cut by the scan's edge or by unread tissue may be larger than it shows."""
    return f"{'at least ' if lesion.at_least else ''}{amount(lesion.diameter_mm)} mm"


def percent(fraction: float) -> str:
    """Rounded down, so that only everything is 100%."""
    return f"{math.floor(fraction * 1000) / 10:g}%"


def amount(value: float) -> str:
    """A length in mm or an area in mm2. Something small never reads as nothing."""
    decimals = 2 if value < 10 else 1
    if 0 < value < 0.01:
        decimals = -math.floor(math.log10(value))
    return f"{value:,.{decimals}f}"


def probability(value: float) -> str:
    if value > 0.99:
        return ">0.99"
    return "<0.01" if value < 0.01 else f"{value:.2f}"
