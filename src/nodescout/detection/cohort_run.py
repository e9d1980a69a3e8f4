"""Runs detection over a cohort: skips what is finished, and lets one bad slide fail alone."""

import errno
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

from nodescout.cohorts.slide_inputs import Cohort, CohortSlide
from nodescout.core.errors import NodeScoutError
from nodescout.core.files import absolute_path, digest
from nodescout.core.job_parts import Part
from nodescout.core.output_folder import is_whole
from nodescout.core.parallel import side_by_side
from nodescout.detection.cohort_files import check_out, patient_of, write_cohort_files
from nodescout.detection.detector import Detector, PreparedSlide
from nodescout.detection.patient_lists import remember_patients
from nodescout.detection.result_folders import result_folders
from nodescout.quality.refusal import UnfitSlideError
from nodescout.reports.html.page import load_templates
from nodescout.reports.slide_reports import slide_reports
from nodescout.reports.wording import console_line
from nodescout.results.record import FailureRecord, Record
from nodescout.results.saved_result import REPORT, record_in
from nodescout.results.writing import write_failure, write_result
from nodescout.slides.identity import file_stamp, slide_bytes, slide_fingerprint
from nodescout.slides.names import shown_name
from nodescout.slides.reader import Slide, open_slide

log = logging.getLogger(__name__)

FINISHED = "ok", "no_tissue"
ATTEMPTS = 3  # at a slide whose files change while the cohort runs
SMALL_SLIDE_BYTES = 4_000_000  # a region of a few tiles, which cannot keep the cores busy by itself
MIN_SIDE_BY_SIDE = 4
DISK_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EROFS


def run_cohort(cohort: Cohort, detector: Detector, out: Path, part: Part) -> list[Record]:
    """Examines this part's slides, writes their results, and returns their records."""
    check_out(out, cohort)
    folders = result_folders(out, [entry.path for entry in cohort.slides])
    pairs = part.of(list(zip(cohort.slides, folders, strict=True)))
    jobs = [SlideJob(detector, cohort, entry, folder) for entry, folder in pairs]
    if part.is_merge:
        part.refuse_missing({n: shown_name(job.entry.path) for n, job in enumerate(jobs) if not job.record})
    remember_patients(out, cohort)
    if not part.is_merge:
        _finish(jobs)
    if part.finishes:
        unsaved = {job.folder.name: job.record for job in jobs if job.record and not job.is_saved}
        write_cohort_files(out, cohort, unsaved)
    return [job.record for job in jobs if job.record]


class SlideJob:
    """One slide of a cohort, the folder for its result, and its record once it has one."""

    def __init__(self, detector: Detector, cohort: Cohort, entry: CohortSlide, folder: Path) -> None:
        self.detector, self.cohort, self.entry, self.folder = detector, cohort, entry, folder
        self.patient = patient_of(entry, cohort, folder)
        self.take_stock()

    def take_stock(self) -> None:
        """Notes the state of the slide's files before any pixel is read, and any record that is of them."""
        entry, patient = self.entry, self.patient
        self.stamp = file_stamp(entry.path)
        who = (patient.name, patient.node, bool(patient.listed)) if patient else None
        inputs = self.detector.inputs_key(entry.path), self.stamp, entry.mpp, self.cohort.default_mpp
        self.result_key = digest([*inputs, who])  # equal for two results that would be the same
        saved = record_in(self.folder)
        self.record = saved if saved and saved.result_key == self.result_key else None
        self.is_saved = True
        self.mpp: float | None = None  # once the slide is open

    def is_finished(self) -> bool:
        has_result = self.record is not None and self.record.status in FINISHED
        return has_result and is_whole(self.folder) and (self.folder / REPORT).exists()

    def has_changed(self) -> bool:
        return file_stamp(self.entry.path) != self.stamp

    def can_run_beside_others(self) -> bool:
        """Only with a scout alone: a patch model fills the cores, and a user's sampler may keep state."""
        if self.detector.scorer.scout is not self.detector.model:
            return False
        try:
            return slide_bytes(self.entry.path) <= SMALL_SLIDE_BYTES
        except OSError:  # opening it will say why
            return True

    def open(self) -> tuple[Slide, PreparedSlide]:
        """Opens the slide and finds its tissue."""
        slide = open_slide(
            self.entry.path, self.entry.mpp, default_mpp=self.cohort.default_mpp, tolerant=True
        )
        self.mpp = slide.mpp
        try:
            return slide, self.detector.prepare(slide)
        except BaseException:
            slide.close()
            raise

    def run(self, opening: Callable[[], tuple[Slide, PreparedSlide]]) -> Record:
        """Examines the slide that `opening` gives, and writes its result or its failure."""
        try:
            slide, prepared = opening()
            with slide:
                result = self.detector(slide, prepared, self.patient, self.result_key)
                reports = {
                    name: partial(self._write_report, write)
                    for name, write in slide_reports(result, slide).items()
                }
                self.record = write_result(self.folder, result, reports).record
                return self.record
        except UnfitSlideError as error:  # also when it is alone, so that no earlier grade is left standing
            return self.fail(error)
        except Exception as error:
            # A disk that cannot take this result will not take the next one.
            is_disk_error = isinstance(error, OSError) and error.errno in DISK_ERRORS
            if is_disk_error or (self.cohort.is_one_file and not self._is_replaced()):
                raise
            return self.fail(error)

    def fail(self, error: Exception) -> FailureRecord:
        self.record = failure = FailureRecord(
            slide=absolute_path(self.entry.path),
            error=_explained(error),
            refusal=error.refusal if isinstance(error, UnfitSlideError) else None,
            fingerprint=self._fingerprint(),
            mpp=self.mpp,
            patient=self.patient,
            result_key=self.result_key,
        )
        try:
            write_failure(self.folder, failure)
        except OSError as refused:
            if (
                refused.errno in DISK_ERRORS or not self.folder.exists()
            ):  # so the fault lies with all of `out`
                raise
            self.is_saved = False
        return failure

    def _fingerprint(self) -> str | None:
        with suppress(OSError, NodeScoutError):
            return slide_fingerprint(self.entry.path)
        return None

    def _is_replaced(self) -> bool:
        """Whether the file changed during this run, or is not the one that its folder's record is of."""
        earlier, fingerprint = record_in(self.folder), self._fingerprint()
        is_another = earlier and fingerprint and earlier.fingerprint not in (None, fingerprint)
        return bool(is_another) or self.has_changed()

    def _write_report(self, write: Callable[[Path], None], path: Path) -> None:
        """A picture that cannot be drawn must not cost the result."""
        try:
            write(path)
        except OSError:
            raise
        except Exception as error:
            path.unlink(missing_ok=True)
            log.warning(
                "%s has a result, but no %s. %s", shown_name(self.entry.path), path.name, _explained(error)
            )


def _explained(error: Exception) -> str:
    if isinstance(error, NodeScoutError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory."
    return f"NodeScout could not handle this slide ({type(error).__name__}: {' '.join(str(error).split())})."


def _finish(jobs: list[SlideJob]) -> None:
    """Runs the jobs that are not finished, and then those whose slide was replaced in the meantime."""
    due = [job for job in jobs if not job.is_finished()]
    if len(due) < len(jobs):
        log.info("%d of %d slides are finished already.", len(jobs) - len(due), len(jobs))
    for attempt in range(1, ATTEMPTS + 1):
        _run_all(due)
        due = [job for job in jobs if job.has_changed()]
        for job in due:
            path = job.entry.path
            if attempt < ATTEMPTS:
                log.warning("%s changed during this run, so it is examined again.", shown_name(path))
                job.take_stock()
            else:
                error = NodeScoutError(f"{path} keeps changing. Run again once it is fully written.")
                log.warning("%s: %s", shown_name(path), console_line(job.fail(error)))


def _run_all(jobs: list[SlideJob]) -> None:
    for number, (record, job) in enumerate(zip(_records_of(jobs), jobs, strict=True), start=1):
        log.info("[%d/%d] %s: %s", number, len(jobs), shown_name(job.entry.path), console_line(record))


def _records_of(jobs: list[SlideJob]) -> Iterator[Record]:
    """Runs the jobs in order: several at once where they are small, and otherwise one at a time."""
    for can_share, group in groupby(jobs, lambda job: job.can_run_beside_others()):
        alike = list(group)
        if can_share and len(alike) >= MIN_SIDE_BY_SIDE:
            alike[0].detector.scorer.compile()
            yield from side_by_side(lambda job: job.run(job.open), alike)
        else:
            yield from _one_at_a_time(alike)


def _one_at_a_time(jobs: list[SlideJob]) -> Iterator[Record]:
    """The next slide is opened, and its tissue found, while this one is scored."""
    with ThreadPoolExecutor(1) as reader:
        openings = [reader.submit(jobs[0].open)]
        jobs[0].detector.scorer.compile()  # while the first slide's tissue is found
        load_templates()
        for number, job in enumerate(jobs, start=1):
            if number < len(jobs):
                openings.append(reader.submit(jobs[number].open))
            yield job.run(openings.pop(0).result)
