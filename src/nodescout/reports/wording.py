"""A slide's summary in words, the same on every page and picture."""

import math
import re
from pathlib import Path
from typing import Any

GRADE_NAMES = {
    "negative": "Negative",
    "itc": "Isolated tumour cells",
    "micro": "Micrometastasis",
    "macro": "Macrometastasis",
}
UNGRADED = {"failed": "Failed", "no_tissue": "No tissue found", "partial": "No grade: partly read"}


def file_name(summary: dict[str, Any]) -> str:
    return Path(summary["slide"]).name


def fully_examined(summary: dict[str, Any]) -> bool:
    return summary["status"] == "ok" and summary["examined_fraction"] >= 1


def headline(summary: dict[str, Any]) -> str:
    """The grade, which claims nothing about tissue that was not examined."""
    grade = summary["grade"]
    if grade is None:
        return UNGRADED.get(summary["status"], "No grade")
    if fully_examined(summary) or grade == "macro":
        return GRADE_NAMES[grade]
    return "Negative where examined" if grade == "negative" else f"At least {GRADE_NAMES[grade].lower()}"


def shortfall(summary: dict[str, Any]) -> str:
    """What was not examined, and why. Empty if everything was."""
    if summary["status"] == "failed":
        return without_folders(summary["error"], summary)
    if summary["status"] == "no_tissue":
        return "Nothing was examined. This is not a negative result."
    fraction = summary["examined_fraction"]
    sentences = [f"Only {percent(fraction)} of the tissue was examined."] * (fraction < 1)
    if summary["status"] == "partial":
        sentences.append(f"{amount(summary['unread_mm2'])} mm² could not be read, and may hold tumour.")
    return " ".join(sentences)


def notes(summary: dict[str, Any]) -> list[str]:
    seen = ["The model was trained on this slide."] * bool(summary.get("seen_in_training"))
    return [without_folders(note, summary) for note in summary.get("notes", [])] + seen


def without_folders(message: str, summary: dict[str, Any]) -> str:
    """Pages get passed on, and folders are often named after people."""
    if not re.search(r"[/\\]", message):  # which spares a large cohort two new patterns a slide
        return message
    name = re.escape(file_name(summary))
    folders = rf"(?:(?!{name})[^/\\])*[^/\\\s][/\\]"  # a slash after a space starts another path
    message = re.sub(rf"(?<![^\s'(=])(?:[A-Z]:)?[/\\](?=\S)(?:{folders})*", "", message)
    return re.sub(rf"^.*?[/\\](?={name})", "", message)  # a relative path, as it was typed


def percent(fraction: float) -> str:
    """Rounded down, so that only everything is 100%."""
    return f"{math.floor(fraction * 1000) / 10:g}%"


def amount(value: float) -> str:
    """A length in mm or an area in mm2. Something small never reads as nothing."""
    decimals = -math.floor(math.log10(value)) if 0 < value < 0.01 else 2 if value < 10 else 1
    return f"{value:,.{decimals}f}"


def probability(value: float) -> str:
    return ">0.99" if value > 0.99 else "<0.01" if value < 0.01 else f"{value:.2f}"
