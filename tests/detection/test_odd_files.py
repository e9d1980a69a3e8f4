"""Slides that change, have odd names or meet a fault: each result is its own slide's, and none is lost."""

import errno
import os
import shutil
from unittest import mock

import numpy as np
import pytest
import tifffile
from PIL import Image
from support import read_json

from nodescout import DetectionSettings, NodeScoutError, detect, load_model, open_slide
from nodescout.cohorts.slide_inputs import find_cohort
from nodescout.core.files import fingerprint
from nodescout.core.geometry import Box
from nodescout.core.job_parts import WHOLE
from nodescout.detection import cohort_run
from nodescout.detection.detector import Detector
from nodescout.detection.result_folders import result_folders
from nodescout.reports.embedded_images import jpeg_picture
from nodescout.slides.identity import content_key, file_stamp, slide_fingerprint


@pytest.fixture(scope="module")
def detector():
    return Detector(load_model(), DetectionSettings())


@pytest.fixture
def run(detector, tmp_path):
    def run(slides="in"):
        return cohort_run.run_cohort(find_cohort(tmp_path / slides, 0.972), detector, tmp_path / "out", WHOLE)

    return run


def glass(path, width=64):
    """A slide with no tissue, which is quick to examine. Its width tells it from others."""
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (width, 64), "white").save(path.with_name(".new"), "png")
    return path.with_name(".new").replace(path)


def during(name, action):
    """Calls `action` just before the slide of that name is scored."""

    def examine(self, slide, *others):
        if slide.path.stem == name:
            action()
        return original(self, slide, *others)

    original = Detector.__call__
    return mock.patch.object(Detector, "__call__", examine)


@pytest.mark.parametrize("replaced", "abcd", ids=["finished", "being read", "opened ahead", "waiting"])
def test_a_slide_replaced_while_the_cohort_runs_gets_the_new_files_result(run, tmp_path, replaced):
    paths = {name: glass(tmp_path / f"in/{name}.png") for name in "abcd"}
    once = [paths[replaced]]
    with during("b", lambda: once and glass(once.pop(), 96)):
        records = run()
    assert [record.width_px for record in records] == [96 if name == replaced else 64 for name in paths]
    assert read_json(tmp_path / f"out/{replaced}/summary.json")["fingerprint"] == fingerprint(paths[replaced])


def test_a_slide_that_keeps_changing_fails_alone(run, tmp_path):
    glass(tmp_path / "in/a.png"), glass(tmp_path / "in/b.png")
    widths = iter(range(65, 99))
    with during("a", lambda: glass(tmp_path / "in/a.png", next(widths))):
        first, second = run()
    assert "keeps changing" in first.error and second.status == "no_tissue"


def test_an_open_slide_whose_file_was_replaced_gives_no_result(tmp_path):
    with open_slide(glass(tmp_path / "a.png"), 0.972) as slide:
        glass(tmp_path / "a.png", 96)
        with pytest.raises(NodeScoutError, match="changed after it was opened"):
            detect(slide, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_edit_that_keeps_the_size_the_date_and_the_samples_is_noticed(run, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.full((700, 700, 3), 255, np.uint8))
    (first,), date = run("a.tif"), path.stat().st_mtime_ns
    with path.open("r+b") as file:
        file.seek(70_000)
        file.write(b"\xfe")
    os.utime(path, ns=(date, date))
    (second,) = run("a.tif")
    assert second.fingerprint == first.fingerprint
    assert second.provenance.scan_key != first.provenance.scan_key


@pytest.mark.parametrize(
    ("index", "part"), [("a.vms", "a(1,0).jpg"), ("a.mrxs", "a/Data0001.dat"), ("a.zarr", "a.zarr/0/0.0")]
)
def test_a_slide_of_several_files_is_known_by_all_of_them(tmp_path, index, part):
    (tmp_path / "in" / part).parent.mkdir(parents=True)
    path = tmp_path / "in" / index
    (tmp_path / "in" / part).write_text("pixels")
    if not path.exists():
        path.write_text(f"ImageFile(1,0)={part}")
    shutil.copytree(tmp_path / "in", tmp_path / "copy")
    assert content_key(tmp_path / "copy" / index) == content_key(path)
    before = {identify: identify(path) for identify in (slide_fingerprint, content_key, file_stamp)}
    (tmp_path / "in" / part).write_text("other pixels")
    assert all(identify(path) != value for identify, value in before.items())


def test_each_file_of_a_dicom_series_counts(reference_file, tmp_path):
    shutil.copytree(reference_file("lab_files/slides/dicom/case_a"), tmp_path / "case")
    (slide,) = find_cohort(tmp_path / "case").slides
    before, (other,) = slide_fingerprint(slide.path), set((tmp_path / "case").iterdir()) - {slide.path}
    content = other.read_bytes()
    other.unlink()
    other.write_bytes(content + bytes(2))
    assert slide_fingerprint(slide.path) != before


def test_odd_names_each_keep_a_result_of_their_own(run, tmp_path):
    stems = "a" * 251, "淋" * 83, "index.html", "Cohort.CSV", "patients.csv", "patient_lists.json", "b.", "b"
    names = [*(f"{stem}.png" for stem in stems), f"{'a' * 251}.jpg", "...png", ".nodescout.png"]
    for name in names:
        glass(tmp_path / "in" / name)
    os.mkfifo(tmp_path / "in/pipe.png")
    absent = ["c" * 300, f"{'d' * 300}.png", f"{'e' * 300}/e.png", "pipe.png"]
    lines = (f"in/{name},P" for name in absent + names)
    (tmp_path / "list.csv").write_text("\n".join(["slide,patient", *lines]), encoding="utf-8")
    for _ in range(2):
        statuses = [record.status for record in run("list.csv")]
        assert statuses == ["failed"] * len(absent) + ["no_tissue"] * len(names)
        assert len((tmp_path / "out/cohort.csv").read_text(encoding="utf-8").splitlines()) == 1 + len(
            statuses
        )
    assert not list(tmp_path.glob("out/*kept*"))


@pytest.mark.parametrize("size", [(20, 71_680), (71_680, 20)])
def test_a_strip_longer_than_jpeg_allows_is_pictured_whole(size):
    picture = jpeg_picture(np.zeros((*size, 3), np.uint8), Box(0, 0, *size[::-1]), 10**7, 10**6)
    assert picture.box == (0, 0, *size[::-1])


def test_a_fault_on_one_slide_fails_it_alone(run, tmp_path):
    glass(tmp_path / "in/a.png"), glass(tmp_path / "in/b.png")
    with during("a", lambda: 1 / 0):
        first, second = run()
    assert "ZeroDivisionError" in first.error and second.status == "no_tissue"


def test_a_report_that_cannot_be_drawn_does_not_cost_the_result(run, tmp_path, caplog):
    glass(tmp_path / "in/a.png")
    with mock.patch("nodescout.reports.slide_reports.write_report", side_effect=ValueError("too wide")):
        assert run()[0].status == "no_tissue"
    assert "a.png has a result, but no report.html" in caplog.text
    run()
    assert (tmp_path / "out/a/report.html").exists()


def test_a_folder_that_cannot_be_written_fails_its_slide_but_a_full_disk_ends_the_run(run, tmp_path):
    glass(tmp_path / "in/a.png")
    run()
    glass(tmp_path / "in/a.png", 96)
    refused = mock.Mock(side_effect=PermissionError(errno.EACCES, "Permission denied"))
    with mock.patch.multiple(cohort_run, write_result=refused, write_failure=refused):
        run()
        assert "a.png,failed" in (tmp_path / "out/cohort.csv").read_text()
        refused.side_effect = OSError(errno.ENOSPC, "No space left")
        with pytest.raises(OSError, match="No space"):
            run()


def test_a_review_outlasts_a_new_result_a_failure_and_another_slide_of_that_name(run, tmp_path):
    path, review = glass(tmp_path / "in/a.png"), tmp_path / "out/a/review.json"
    run()
    review.write_text("mine")
    before = review.stat()
    glass(path, 96)
    run()
    path.write_text("damaged")
    assert run()[0].status == "failed"
    path.unlink()
    glass(tmp_path / "other/a.png", 128)
    run("other")
    assert read_json(tmp_path / "out/a/summary.earlier.json")["width_px"] == 96
    (moved,) = run(glass(tmp_path / "moved/a.png", 96).parent)
    assert read_json(tmp_path / "out/a/summary.json")["slide"] == moved.slide
    assert (review.read_text(), review.stat().st_ctime_ns) == ("mine", before.st_ctime_ns)


def test_a_single_slide_replaced_by_a_damaged_file_leaves_no_earlier_result_standing(run, tmp_path):
    path = glass(tmp_path / "in/a.png")
    run("in/a.png")
    path.write_bytes(b"half a copy")
    assert [record.status for record in run("in/a.png")] == ["failed"]
    assert read_json(tmp_path / "out/a/summary.earlier.json")["status"] == "no_tissue"


def test_a_failed_slide_with_a_review_keeps_its_folder_from_a_namesake(run, tmp_path):
    glass(tmp_path / "in/b.png").with_name("a.png").write_bytes(b"half a copy")
    run()
    (tmp_path / "out/a/review.json").write_text("{}")
    (tmp_path / "in").rename(tmp_path / "moved")
    other = glass(tmp_path / "other/a.png")
    assert result_folders(tmp_path / "out", [other]) != [tmp_path / "out/a"]
    assert result_folders(tmp_path / "out", [tmp_path / "moved/a.png"]) == [tmp_path / "out/a"]
