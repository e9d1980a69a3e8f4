"""A slide, its result and a cohort, and a browser to look at their pages."""

from types import SimpleNamespace

import cv2
import msgspec
import numpy as np
import pytest
from page_support import BLUE, CHROMIUM, GREEN, HOSTILE, ITC, MICRO, RED, SPOT, chromium, discs, result_of
from records import macro_of, record_of
from support import PINK, write_pyramid

from nodescout.cohorts.staging import GradedSlide, stage_patients
from nodescout.core.notes import Note
from nodescout.reports.cohort_table import write_cohort_table
from nodescout.reports.html.cohort_page import write_index
from nodescout.reports.html.slide_page import write_report
from nodescout.results.record import FailureRecord, Patient
from nodescout.slides.reader import open_slide


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """200 x 140 cells of 8 px."""
    image = np.full((1120, 1600, 3), PINK, np.uint8)
    for (column, row, radius, _), colour in (MICRO, GREEN), (ITC, BLUE), (SPOT, RED):
        cv2.circle(image, (8 * column, 8 * row), 8 * radius, colour, -1)
    with open_slide(write_pyramid(tmp_path_factory.mktemp("slide") / "a.tif", image, 0.972)) as slide:
        yield slide


@pytest.fixture(scope="module")
def result(slide):
    tissue, unread = np.zeros((2, *slide.grid.shape), bool)
    tissue[10:130, 10:190], unread[100:120, 20:40] = True, True
    return result_of(
        slide,
        discs(slide.grid.shape, MICRO, ITC, SPOT),
        tissue,
        unread,
        points=90,
        slide=f"/archive/Jane Doe/{HOSTILE}.tif",
        status="partial",
        examined_fraction=0.98,
        patient=Patient("<script>alert(1)", "=1+1"),
        notes=(Note("text", {"text": "</script><img src=x> {{ 1 + 1 }}"}),),
    )


@pytest.fixture(scope="module")
def out(tmp_path_factory, slide, result):
    """A cohort with every status, and one real report."""
    out = tmp_path_factory.mktemp("out")
    (out / HOSTILE).mkdir(parents=True)
    write_report(out / HOSTILE / "report.html", result, slide)
    error = "/archive/Jane Doe/bad.tif cannot be opened."
    nothing = {"grade": None, "tumor_probability": None}
    ann, bob = Patient("=1+1"), Patient(HOSTILE, "1")
    records = {
        "clear": record_of("clear.tif", patient=bob),
        "=1+1": record_of("=1+1.tif", probability=0.4, examined_fraction=0.5),
        "blank": record_of("blank.tif", status="no_tissue", examined_fraction=0, **nothing),
        "bad": FailureRecord(slide=error.split(" cannot")[0], error=error, patient=ann),
        HOSTILE: msgspec.structs.replace(result.record, patient=ann),
        "big": record_of("big.tif", "macro", 0.9, lesions=(macro_of(3.0),), patient=bob),
    }
    graded = [
        GradedSlide(name, one.patient.name, one.patient.node, one.status, one.grade)
        for name, one in records.items()
        if one.patient
    ]
    write_index(out / "index.html", records, stage_patients(graded))
    write_cohort_table(out / "cohort.csv", records, stage_patients(graded))
    return out


@pytest.fixture(scope="module")
def tab():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as browser:
        page, faults = browser.new_page(viewport={"width": 1280, "height": 640}), []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        yield SimpleNamespace(page=page, faults=faults)


@pytest.fixture
def page(tab):
    """Any console message, script error, dialog or request for a resource fails the test."""
    tab.faults.clear()
    yield tab.page
    assert tab.faults == []


@pytest.fixture
def report(page, out):
    page.goto((out / HOSTILE / "report.html").as_uri())
    return page
