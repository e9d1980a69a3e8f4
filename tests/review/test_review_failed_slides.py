"""Reviews of slides on which detection failed."""

import pytest
from review_support import MACRO, MPP, box, detect_discs

from nodescout.results.record import FailureRecord
from nodescout.results.saved_result import SavedResult
from nodescout.results.writing import write_failure


def fail(out, **facts):
    """Detection fails on the patient's second slide."""
    result = SavedResult(out / "b").record
    about = {"slide": result.slide, "patient": result.patient, "fingerprint": result.fingerprint}
    write_failure(out / "b", FailureRecord(**about | {"error": "It went wrong."} | facts))


def test_a_failed_slide_is_graded_by_eye_and_completes_its_patient(client, out, template):
    fail(out, mpp=MPP)
    slide = client.slide("b")
    assert (slide["model"]["headline"], slide["shortfall"]) == ("Failed", "It went wrong.")
    assert client.send(f"/slides/{slide['id']}/scan/0/1/1").status == 200
    client.act("b", "signed")
    assert client.slide("b")["patient"]["reviewed"] == "At least pN1"  # a sign-off alone is no negative
    client.act("b", "signed", examined_by_eye=True)
    assert client.slide("b")["patient"]["reviewed"] == "pN1"

    client.act("b", "drawn", outline=box(1520, 100, 1900, 160))  # of which 80 by 60 px are on the slide
    client.act("b", "counted", nodes=5, positive_nodes=3)
    client.act("b", "signed", examined_by_eye=True)
    row, (patient,) = client.table("slides")[1], client.table("patients")
    assert (row["review"], row["model_grade"], row["reviewed_grade"]) == ("signed_off", "", "micro")
    assert (float(row["reviewed_largest_mm"]), row["notes"]) == (pytest.approx(MPP / 10), "It went wrong.")
    assert (patient["model_stage"], patient["reviewed_stage"]) == ("incomplete", "pN2")
    assert len(client.json(f"/slides/{slide['id']}/reviewed.geojson")["features"]) == 1

    detect_discs(template / "slides/=b.tif", out / "b", MACRO)
    assert client.slide("b")["status"]["state"] == "new_findings"
    fail(out, mpp=MPP, fingerprint="another scan")
    assert client.slide("b")["status"] is None and "scan_problem" in client.slide("b")


@pytest.mark.parametrize("facts", [{"mpp": 1.0, "refusal": "wrong_mpp"}, {}, {"fingerprint": None}])
def test_a_failed_slide_is_measured_only_at_a_resolution_that_can_be_believed(client, out, facts):
    fail(out, **facts)
    assert "resolution" in client.slide("b")["scan_problem"]
    assert client.act("b", "signed", examined_by_eye=True).status == 422
    assert [client.act(name, "scaled", mpp=mpp).status for name, mpp in (("a", 1), ("b", 0))] == [422] * 2
    client.act("b", "scaled", mpp=0.25)
    client.act("b", "drawn", outline=box(100, 100, 500, 400))
    assert client.slide("b")["status"]["grade"] == "itc"
    client.act("b", "scaled", mpp=0.5)
    slide = client.slide("b")
    assert (slide["status"]["grade"], slide["status"]["largest_mm"]) == ("micro", pytest.approx(0.25))
    assert "scan_problem" not in slide


def test_a_failed_slide_that_cannot_be_read_says_why(client, out, tmp_path):
    assert "is gone" in client.slide("c")["scan_problem"]
    (tmp_path / "cut.tif").write_bytes(b"II*\0")
    fail(out, slide=str(tmp_path / "cut.tif"), fingerprint=None)
    assert "resolution" not in client.slide("b")["scan_problem"]
    assert client.act("b", "commented", text="Scan it again.").status == 200
    assert client.table("slides")[1]["review"] == "failed"


def test_a_signed_size_lapses_when_the_slide_is_detected_at_another_resolution(client, out, template):
    fail(out, mpp=MPP / 2)
    client.act("b", "drawn", outline=box(100, 100, 900, 700))
    client.act("b", "signed", examined_by_eye=True)
    assert client.slide("b")["status"]["grade"] == "micro"
    detect_discs(template / "slides/=b.tif", out / "b")
    status = client.slide("b")["status"]
    assert (status["state"], status["grade"]) == ("in_progress", "macro")
