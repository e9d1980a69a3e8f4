"""The format of summary.json: a record to plain JSON values, and back.

Its keys, whose types are in `record.py`:

- `format`: older ones are read too, and a newer one is refused.
- `status`, `grade`, `tumor_probability`, and the areas: as in docs/results.md. A `failed` slide has an
  `error`, and a `refusal` if it failed a check of the whole slide.
- `graded_by`, `grade_by_size`, `probability_by`: what gave the grade and the probability.
- `unread`: for each `cause`, its `area_mm2` and `could_hide_deposit`.
- `lesions`: each one's `area_mm2`, `diameter_mm`, `grade`, `near_limit`, `at_least` and `bounds_px`, and its
  peak's `probability`, `x_px` and `y_px`.
- `suspicious_places`: `probability`, `x_px`, `y_px`, and the number of the `lesion` that it lies on, from 1,
  or null.
- `measured_sensitivity`: on a negative result, the `data` that the model was measured on, `by_size`
  (`diameter_um`, `called`, `total`) and `false_lesions_per_100mm2`. It is null unless the model is a scout
  that ran alone, at its own threshold and the resolution that it needs, on the default tissue mask or the
  user's.
- `notes`, `note_codes`: sentences, whose wording may change, and each one's `code` and `values`.
- `points`, `rounds`, `round_limit_reached`, `unchecked_spots`: what the sampler spent, and what it left.
- `seconds`: by step.
- `weights`, `scout`, `method`, `stages`, `engine`, `config`, `versions`: what made the result.
- `slide`, `fingerprint`, `mpp`, `width_px`, `height_px`, `patient`, `seen_in_training`: the slide.

To change the format, raise `FORMAT` in `migrations.py`, and add a step there.
"""

import json
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from nodescout.core.errors import NodeScoutError
from nodescout.results.migrations import FORMAT, migrated
from nodescout.results.note_text import note_text
from nodescout.results.record import FailureRecord, Record, ResultRecord


class NewerFormatError(NodeScoutError):
    """A result that is whole, and must not be mistaken for a damaged one and replaced."""


def to_summary(record: Record) -> dict[str, Any]:
    """The content of summary.json, which is flat and gives each note as a sentence too."""
    summary = {"format": FORMAT, **msgspec.to_builtins(record, enc_hook=np.generic.item)}
    if isinstance(record, ResultRecord):
        summary["note_codes"] = summary["notes"]
        summary["notes"] = [note_text(note) for note in record.notes]
        summary |= summary.pop("provenance")
    # Through JSON, so that it equals what a reader of the file gets: lists, and no tuples.
    return json.loads(json.dumps(summary))


def read_summary(path: Path) -> Record:
    """Reads any released format. Raises NodeScoutError for a missing, damaged or newer file."""
    try:
        summary = json.loads(path.read_bytes())
        if summary["format"] > FORMAT:
            raise NewerFormatError(
                f"{path.parent} was written by a newer NodeScout (format {summary['format']}). "
                "Upgrade to read it."
            )
        return _record_of(migrated(summary))
    except (OSError, ValueError, LookupError, TypeError, msgspec.ValidationError):
        raise NodeScoutError(f"{path} is missing, damaged or not NodeScout's.") from None


def _record_of(summary: dict[str, Any]) -> Record:
    if summary["status"] == "failed":
        return msgspec.convert(summary, FailureRecord)
    # Each struct takes its own keys from the flat file, and passes over the rest.
    record = msgspec.convert(summary | {"notes": summary["note_codes"], "provenance": summary}, ResultRecord)
    for note in record.notes:
        note_text(note)  # an unknown code or a missing value is damage, better found now than when shown
    return record
