"""Remembers which slides were last listed for each patient of an output folder, and which were left out.

The latest list that names a patient decides which slides count for them. A result that it no longer names, as
after a rescan, stays in its folder, and the tables say that it was left out. Other patients stay as they
were, except that one who loses a slide to another patient is incomplete until listed again. To take a whole
patient out, delete their result folders.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec
from filelock import FileLock

from nodescout.cohorts.patients import patient_key
from nodescout.cohorts.slide_inputs import Cohort
from nodescout.cohorts.typed_names import is_same_patient, lookalike_group, may_be_one_patient
from nodescout.core.errors import NodeScoutError, require
from nodescout.core.files import absolute_path, write_json
from nodescout.core.output_folder import WORK
from nodescout.results.record import Patient, Record
from nodescout.results.saved_result import folders_in, record_in

PATIENT_LISTS, FORMAT = "patient_lists.json", 1


class PatientList(msgspec.Struct):
    name: str
    nodes: dict[str, str | None]  # by the slide's absolute path


class PatientLists(msgspec.Struct):
    """The content of patient_lists.json."""

    format: int
    patients: dict[str, PatientList]  # by `patient_key`, the most recently listed last
    left_out: dict[str, str]  # the patient whom each slide was taken from, by its absolute path

    def patient_by_slide(self) -> dict[str, Patient]:
        """Whose each listed slide is. Of two lists that name a slide, the later one holds."""
        owners: dict[str, Patient] = {}
        for own in self.patients.values():
            paths = tuple(own.nodes)
            owners |= {path: Patient(own.name, node, paths) for path, node in own.nodes.items()}
        return {path: patient for path, patient in owners.items() if path not in self.left_out}


def read_patient_lists(out: Path) -> PatientLists:
    """Empty for a folder that has none, where each result's own record then says whose it is."""
    path = out / PATIENT_LISTS
    if not path.is_file():
        return PatientLists(FORMAT, {}, {})
    try:
        content = json.loads(path.read_bytes())
        require(content["format"] <= FORMAT, f"{path} was written by a newer NodeScout. Upgrade to read it.")
        return msgspec.convert(content, PatientLists)
    except (ValueError, LookupError, TypeError, msgspec.ValidationError):
        raise NodeScoutError(
            f"{path} is damaged or not NodeScout's. Move it away, and run detection on your lists again."
        ) from None


def remember_patients(out: Path, cohort: Cohort) -> None:
    """Makes this cohort decide what counts for its patients. It holds even if the run is then stopped."""
    if not any(slide.patient for slide in cohort.slides):
        return
    (out / WORK).mkdir(parents=True, exist_ok=True)
    with FileLock(out / WORK / "lists.lock"):
        lists = read_patient_lists(out)
        earlier = _patient_by_slide(lists, filter(None, map(record_in, folders_in(out))))
        if cohort.lists_patients:
            _refuse_lookalikes(cohort, earlier, out)
            _enter_list(lists, cohort, earlier)
        else:
            _enter_named_slides(lists, cohort, earlier)
        if lists.patients or lists.left_out or (out / PATIENT_LISTS).exists():
            write_json(out / PATIENT_LISTS, msgspec.to_builtins(lists))


def _patient_by_slide(lists: PatientLists, records: Iterable[Record]) -> dict[str, Patient]:
    """The patient of each slide that has a result which counts."""
    listed = lists.patient_by_slide()
    return {
        record.slide: patient
        for record in records
        if record.slide not in lists.left_out and (patient := listed.get(record.slide, record.patient))
    }


def _enter_list(lists: PatientLists, cohort: Cohort, earlier: dict[str, Patient]) -> None:
    listed: dict[str, PatientList] = {}
    for slide in cohort.slides:
        own = listed.setdefault(patient_key(slide.patient or ""), PatientList(slide.patient or "", {}))
        own.nodes[absolute_path(slide.path)] = slide.node
    lists.patients = {key: own for key, own in lists.patients.items() if key not in listed} | listed
    for path, patient in earlier.items():
        if patient_key(patient.name) in listed:
            lists.left_out[path] = patient.name
    for own in listed.values():
        for path in own.nodes:
            lists.left_out.pop(path, None)


def _enter_named_slides(lists: PatientLists, cohort: Cohort, earlier: dict[str, Patient]) -> None:
    """A slide with a CAMELYON17 name replaces that node's earlier one, if a list says so or it is gone."""
    nodes = {(slide.patient, slide.node) for slide in cohort.slides}
    for path, patient in earlier.items():
        is_replaced = not patient.listed and (patient.name, patient.node) in nodes
        if is_replaced and (cohort.table or not os.path.exists(path)):  # noqa: PTH110
            lists.left_out[path] = patient.name
    for slide in cohort.slides:
        path = absolute_path(slide.path)
        if path in lists.left_out and patient_key(lists.left_out[path]) not in lists.patients:
            del lists.left_out[path]


def _refuse_lookalikes(cohort: Cohort, earlier: dict[str, Patient], out: Path) -> None:
    """Refuses `7` where `out` holds `007`, unless they share a slide, which shows that they are one."""
    known: dict[str, dict[str, set[str]]] = {}
    for path, patient in earlier.items():
        known.setdefault(lookalike_group(patient.name), {}).setdefault(patient.name, set()).add(path)
    for slide in cohort.slides:
        name = slide.patient or ""
        others = known.get(lookalike_group(name), {})
        if any(is_same_patient(name, other) for other in others):
            continue
        for other, paths in others.items():
            require(
                not may_be_one_patient(name, other) or not paths.isdisjoint(cohort.listed[patient_key(name)]),
                f"{cohort.table}, line {slide.line}: the patient {name!r} may be {other!r}, whose results "
                f"are in {out}, or another. Spell them alike if they are one, and clearly apart if not.",
            )
