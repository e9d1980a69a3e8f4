"""A small cohort of results, and servers on it."""

import shutil

import pytest
from review_client import Client
from review_support import FAINT, ITC, MACRO, MICRO, detect_discs, serving, write_slide

from nodescout.results.record import FailureRecord, Patient
from nodescout.results.writing import write_failure


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """One patient with a positive and a partly read slide, and a slide that failed."""
    root = tmp_path_factory.mktemp("cohort")
    a, b = write_slide(root / "slides/a.tif"), write_slide(root / "slides/=b.tif", seed=1)
    listed = (str(a), str(b))
    detect_discs(a, root / "out/a", MACRO, MICRO, ITC, FAINT, patient=Patient("=1+1", "1", listed))
    partly = {"status": "partial", "grade": None, "examined_fraction": 0.9, "unread_mm2": 1.0}
    detect_discs(b, root / "out/b", FAINT, patient=Patient("=1+1", "2", listed), **partly)
    write_failure(root / "out/c", FailureRecord(slide="/gone/c.tif", error="/gone/c.tif cannot be opened."))
    return root


@pytest.fixture(scope="module")
def reader(template):
    """For tests that change nothing."""
    with serving(template / "out") as server:
        yield Client(server)


@pytest.fixture
def out(template, tmp_path):
    return shutil.copytree(template / "out", tmp_path / "out")


@pytest.fixture
def client(out):
    with serving(out) as server:
        yield Client(server)
