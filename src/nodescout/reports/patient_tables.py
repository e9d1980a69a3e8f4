"""patients.csv and submission.csv: each patient's stage, for people and in CAMELYON17's layout.

patients.csv has counts of slides and of nodes by grade, and:

- `stage`, and `at_least`, the stage of what was examined;
- `problems`, which says why a patient is incomplete;
- `least_examined`, the lowest `examined_fraction` of their slides. Under 1, the stage may be too low;
- `left_out`, the results that did not count, with their grades.

submission.csv has a line such as `patient_017.zip,pN1`, then one such as `patient_017_node_4.tif,micro` for
each slide. CAMELYON17 has no word for `incomplete` or pN3, so with such a patient there is no file.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from nodescout.cohorts.patients import GRADES, INCOMPLETE, camelyon17_identity, patient_key
from nodescout.cohorts.stages_table import HEADER
from nodescout.cohorts.staging import GradedSlide, PatientStage
from nodescout.core.tables import write_table
from nodescout.slides.names import SLIDE_SUFFIXES, slide_key

log = logging.getLogger(__name__)

PATIENTS, SUBMISSION = "patients.csv", "submission.csv"
COUNTED = ("macro", "micro", "itc", "negative")


def write_patients(
    out: Path,
    slides: Sequence[GradedSlide],
    patients: Sequence[PatientStage],
    left_out: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Writes patients.csv, and submission.csv if it would be valid.

    `patients` is what `stage_patients` made of `slides`. `left_out` names the results that did not count,
    by `patient_key`.
    """
    slides_of = defaultdict(list)
    for slide in slides:
        slides_of[slide.patient].append(slide)
    table = []
    for patient in patients:
        name, stage, own = patient.patient, patient.stage or INCOMPLETE, slides_of[patient.patient]
        counts = map(patient.node_grades.count, COUNTED)
        least = min(
            (slide.examined_fraction or 0.0 for slide in own if not slide.is_other_stain), default=0.0
        )
        problems, not_counted = "; ".join(patient.problems), (left_out or {}).get(patient_key(name), ())
        table.append(
            (name, stage, patient.at_least, len(own), *counts, problems, least, "; ".join(not_counted))
        )
    nodes = (f"{grade}_nodes" for grade in COUNTED)
    header = "patient", "stage", "at_least", "slides", *nodes, "problems", "least_examined", "left_out"
    write_table(out / PATIENTS, header, table)

    if causes := [cause for patient in patients if (cause := _why_not_submitted(patient))]:
        others = f", and {len(causes) - 1} more patient(s) have no stage that it takes" if causes[1:] else ""
        log.warning("There is no %s: %s%s. See %s.", SUBMISSION, causes[0], others, PATIENTS)
    else:
        lines = (line for patient in patients for line in _submitted(patient, slides_of[patient.patient]))
        write_table(out / SUBMISSION, HEADER, lines)


def _why_not_submitted(patient: PatientStage) -> str | None:
    if patient.stage is None:
        return f"{patient.patient} is incomplete ({patient.problems[0]})"
    return f"{patient.patient} is pN3, which CAMELYON17 does not have" if patient.stage == "pN3" else None


def _submitted(patient: PatientStage, slides: Sequence[GradedSlide]) -> list[tuple[str, str | None]]:
    """The patient's line and their slides'. Slides of one CAMELYON17 name share a line, at their worst."""
    grades = defaultdict(list)
    for slide in slides:
        if slide.grade:
            grades[_file_name(slide.name)].append(slide.grade)
    name = patient.patient
    if any(identity[0] == patient_key(name) for identity in filter(None, map(camelyon17_identity, grades))):
        name = patient_key(name)
    lines = [(file, max(own, key=GRADES.index)) for file, own in grades.items()]
    return [(f"{name.removesuffix('.zip')}.zip", patient.stage), *lines]


def _file_name(name: str) -> str:
    """A slide's name in the submission, where the ending tells a slide's line from a patient's."""
    if camelyon17_identity(name):
        return f"{slide_key(name)}.tif"
    return name if name.lower().endswith(SLIDE_SUFFIXES) else f"{name}.tif"
