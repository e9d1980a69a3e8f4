"""The review server's guards, pictures, stages and exports, without a browser."""

import csv
import http.client
import io
import json
import queue
import shutil
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlsplit
from uuid import uuid4

import cv2
import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from PIL import Image
from review_support import FAINT, ITC, MACRO, MICRO, MPP, act, box, detect_discs, serving, write_slide
from support import command, texture, write_pyramid

from nodescout.results.record import FailureRecord, Patient
from nodescout.results.review_file import Commented, read_events
from nodescout.results.saved_result import SavedResult
from nodescout.results.writing import write_failure
from nodescout.review.tiles import scan_tile
from nodescout.slides.reader import open_slide
from nodescout.slides.scenes import Scene


class Client:
    """Sends each path as it is, where other clients would tidy it first."""

    def __init__(self, server):
        self.port, self.token = server.port, urlsplit(server.address).query.removeprefix("token=")
        self.cookie = {"Cookie": f"nodescout-{self.port}={self.token}"}

    def send(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("POST" if body else "GET", path, body, self.cookie if headers is None else headers)
        response = connection.getresponse()
        answer = SimpleNamespace(status=response.status, body=response.read(), headers=response.headers)
        connection.close()
        return answer

    def json(self, path):
        return json.loads(self.send(path).body)

    def slide(self, folder):
        row = next(row for row in self.json("/worklist")["slides"] if row["folder"] == folder)
        return self.json(f"/slides/{row['id']}/review")

    def act(self, folder, action, **fields):
        slide = self.slide(folder)
        event = {
            "id": uuid4().hex,
            "action": action,
            **{key: slide[key] for key in ("fingerprint", "revision")},
        }
        return self.send(f"/slides/{slide['id']}/actions", json.dumps(event | fields))

    def table(self, name):
        return list(csv.DictReader(io.StringIO(self.send(f"/tables/reviewed_{name}.csv").body.decode())))


@pytest.fixture(scope="module")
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


def test_every_address_needs_the_token_its_own_host_and_its_own_origin(reader, template):
    slide = reader.slide("a")
    of_slide = ("review", "unread", "reviewed.geojson", "scan/0/0/0", "heatmap/0/0/0", "thumbnail/9/9")
    paths = ["/", "/page/main.js", "/session", "/worklist", "/tables/reviewed_slides.csv"]
    comment = json.dumps({"id": "1", "action": "commented", "text": "x", "fingerprint": slide["fingerprint"]})
    refused = [
        {},
        {"Cookie": f"nodescout-{reader.port}=wrong"},
        reader.cookie | {"Host": f"other.invalid:{reader.port}"},
        reader.cookie | {"Host": f"127.0.0.1.other.invalid:{reader.port}"},
        reader.cookie | {"Origin": "http://other.invalid"},
        reader.cookie | {"Origin": "http://127.0.0.1:1"},
        reader.cookie | {"Origin": "null"},
    ]
    for path in paths + [f"/slides/{slide['id']}/{name}" for name in of_slide]:
        assert reader.send(path).status == 200
        assert {reader.send(path, None, headers).status for headers in refused} == {403}
    assert {reader.send(f"/slides/{slide['id']}/actions", comment, one).status for one in refused} == {403}
    assert read_events(template / "out/a") == []
    assert reader.send("/?token=%C3%A9", headers={}).status == 403


def test_the_address_works_through_a_tunnel_that_ends_at_another_port(reader):
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    cookie = reader.send(f"/?token={reader.token}", headers=tunnel).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert reader.send("/worklist", headers=tunnel | {"Cookie": cookie.partition(";")[0]}).status == 200


def test_the_address_that_the_browser_is_started_with_works_once(template):
    opened = queue.Queue()
    with serving(template / "out") as server, mock.patch("webbrowser.open", opened.put):
        server.open_in_browser()
        path = "/?" + urlsplit(opened.get(timeout=30)).query
        assert [Client(server).send(path, headers={}).status for _ in range(2)] == [200, 403]


def test_no_path_leads_outside_the_results(reader, template):
    slide_id = reader.slide("a")["id"]
    for path in (
        *("/page/../app.py", "/page/..%2Fapp.py", "/page/..%5Capp.py", "/tables/..%2Fa%2Fsummary.json"),
        *("/slides/../review", "/slides/%2E%2E/review", "/slides/a/review", "/a/summary.json"),
        *(f"/slides/{slide_id}/../../slides/a.tif", f"/{template}/slides/a.tif"),
    ):
        assert reader.send(path).status == 404, path
    for tile in "scan/0/4/0", "scan/999999999999/0/0", "heatmap/0/0/2", "thumbnail/1600/0":
        assert reader.send(f"/slides/{slide_id}/{tile}").status == 409


@pytest.mark.parametrize("downsamples", [(1,), (1, 4)])
def test_tiles_are_the_scan_at_every_level(tmp_path, downsamples):
    image = cv2.resize(texture(175, 575), (2300, 700))
    with open_slide(write_pyramid(tmp_path / "a.tif", image, 0.5, downsamples)) as slide:
        for shrink, column, row in (0, 4, 1), (1, 1, 0), (2, 0, 0), (3, 0, 0):
            side = 512 << shrink
            part = image[row * side :, column * side :][:side, :side]
            size = [-(-length >> shrink) for length in part.shape[1::-1]]
            tile = np.asarray(Image.open(io.BytesIO(scan_tile(slide, shrink, column, row))))
            assert np.abs(tile - cv2.resize(part, size, interpolation=cv2.INTER_AREA).astype(int)).mean() < 6


def test_the_heatmap_lies_where_the_lesions_are(reader):
    tile = Image.open(io.BytesIO(reader.send(f"/slides/{reader.slide('a')['id']}/heatmap/1/0/0").body))
    opacity = np.asarray(tile.convert("RGBA"))[..., 3]
    assert opacity.shape == (300, 400)
    assert [opacity[row // 2, column // 2] for column, row, *_ in (MICRO, ITC, (450, 450))] == [255, 255, 0]


def test_counted_nodes_set_the_stage_and_tables_give_both_answers_as_text(client):
    def stages():
        patient = client.slide("a")["patient"]
        return patient["model"], patient["reviewed"]

    assert stages() == ("At least pN1", None)
    client.act("b", "signed")
    assert client.slide("b")["status"]["grade"] is None  # nobody has read the unread tissue
    client.act("b", "signed", examined_by_eye=True)
    assert stages() == ("At least pN1", "pN1")
    client.act("a", "counted", nodes=6, positive_nodes=4)
    assert stages() == ("At least pN1", "pN2")
    client.act("a", "judged", verdict="rejected", outline=client.slide("a")["findings"][0]["outline"])
    client.act("a", "commented", text='=cmd()\n"two", <b>lines')
    assert stages() == ("At least pN1", "pN1mi")

    a, b, c = client.table("slides")
    assert (a["model_grade"], a["reviewed_grade"], a["review"]) == ("macro", "micro", "in_progress")
    assert (a["patient"], a["comments"], b["slide"]) == ("'=1+1", '\'=cmd()\n"two", <b>lines', "'=b.tif")
    assert (b["model_grade"], b["reviewed_grade"], b["signed_by"]) == ("", "negative", "reviewer")
    assert (c["review"], c["reviewed_grade"], c["notes"]) == ("failed", "", "c.tif cannot be opened.")
    (patient,) = client.table("patients")
    assert (patient["model_stage"], patient["reviewed_stage"]) == ("incomplete", "pN1mi")
    assert (patient["reviewed_positive_nodes"], patient["reviewed_nodes"], patient["signed_off"]) == (
        "4",
        "7",
        "1",
    )
    features = client.json(f"/slides/{client.slide('a')['id']}/reviewed.geojson")["features"]
    assert [one["properties"]["classification"]["name"] for one in features] == [
        "Rejected",
        *["Undecided"] * 3,
    ]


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


def test_a_signed_size_lapses_when_the_slide_is_detected_at_another_resolution(client, out, template):
    fail(out, mpp=MPP / 2)
    client.act("b", "drawn", outline=box(100, 100, 900, 700))
    client.act("b", "signed", examined_by_eye=True)
    assert client.slide("b")["status"]["grade"] == "micro"
    detect_discs(template / "slides/=b.tif", out / "b")
    status = client.slide("b")["status"]
    assert (status["state"], status["grade"]) == ("in_progress", "macro")


def test_a_cut_lesion_makes_the_grade_at_least_once_a_larger_one_is_rejected(client, out, template):
    whole, cut = SavedResult(out / "a").record.lesions[:2]
    detect_discs(
        template / "slides/a.tif", out / "a", MACRO, MICRO, lesions=(whole, replace(cut, at_least=True))
    )
    client.act("a", "judged", verdict="rejected", outline=client.slide("a")["findings"][0]["outline"])
    assert client.slide("a")["reviewed_headline"] == "At least micrometastasis"


def test_a_failed_slide_that_cannot_be_read_says_why(client, out, tmp_path):
    assert "is gone" in client.slide("c")["scan_problem"]
    (tmp_path / "cut.tif").write_bytes(b"II*\0")
    fail(out, slide=str(tmp_path / "cut.tif"), fingerprint=None)
    assert "resolution" not in client.slide("b")["scan_problem"]
    assert client.act("b", "commented", text="Scan it again.").status == 200
    assert client.table("slides")[1]["review"] == "failed"


def test_exported_outlines_and_places_are_in_the_pixels_that_qupath_shows(client, out, template):
    def bounds(text):
        features = json.loads(text)["features"]
        return {one["properties"]["name"]: shapely.geometry.shape(one["geometry"]).bounds for one in features}

    stretched = Scene("scene1", 1600, 800, scale_y=1.5)
    detect_discs(template / "slides/a.tif", out / "a", FAINT, viewer_images=(stretched,))
    client.act("a", "drawn", outline=box(100, 300, 200, 600))
    exported = bounds(client.send(f"/slides/{client.slide('a')['id']}/reviewed.geojson").body)
    assert exported["Drawn D1"] == (100, 200, 200, 400)
    radius = 100 / MPP
    disc = 400 - radius, (1000 - radius) / 1.5, 400 + radius, (1000 + radius) / 1.5
    assert bounds((out / "a/places.geojson").read_text()) == {"Place A": pytest.approx(disc, abs=2)}
    assert exported["Place A"] == pytest.approx(disc, abs=2)
    assert bounds((out / "a/lesions.geojson").read_text()) == {}


def test_an_outline_that_crosses_itself_and_leaves_the_slide_is_repaired(client):
    bow_tie = [[[[1400, 1000], [1800, 1200], [1800, 1000], [1400, 1200], [1400, 1000]]]]
    assert client.act("b", "drawn", outline=bow_tie).status == 200
    (deposit,) = client.slide("b")["deposits"]
    assert shapely.Polygon(deposit["outline"][0][0]).area == 200 * 200 / 2
    assert deposit["diameter_mm"] == pytest.approx(np.hypot(200, 100) * MPP / 1000)


def test_actions_that_make_no_sense_are_refused_and_not_stored(client, out):
    for action, fields, cause in (
        ("drawn", {"outline": box(-9, -9, -1, -1)}, "no part of the slide"),
        ("drawn", {"outline": [[[[1, 1]]]]}, "length >= 4"),
        ("counted", {"nodes": 1, "positive_nodes": 2}, "more positive nodes"),
        ("commented", {"text": "x" * 10_001}, "length <= 10000"),
        ("commented", {"text": "x", "fingerprint": "another"}, "another scan"),
        ("signed", {"revision": "an older one"}, "changed meanwhile"),
    ):
        answer = client.act("a", action, **fields)
        assert (answer.status, cause in answer.body.decode()) == (422, True), answer.body
    assert read_events(out / "a") == []
    client.act("a", "counted", nodes=1, positive_nodes=0)
    assert b"a metastasis stands" in client.act("a", "signed").body


def test_the_worklist_shows_a_new_finding_and_keeps_the_sign_off(client, out, template):
    def row():
        found = next(row for row in client.json("/worklist")["slides"] if row["folder"] == "b")
        return found["state"], found["reviewed_grade"]

    client.act("b", "signed", examined_by_eye=True)
    assert row() == ("signed_off", "negative")
    detect_discs(template / "slides/=b.tif", out / "b", MICRO)
    assert row() == ("new_findings", "negative")
    client.act("b", "signed")
    assert row() == ("signed_off", "micro")


def test_a_damaged_review_is_named_and_leaves_its_patient_without_a_stage(client, out):
    client.act("b", "signed", examined_by_eye=True)
    (out / "a/review.json").write_text("{")
    listed = client.json("/worklist")
    assert "review.json is damaged" in listed["slides"][0]["remark"]
    assert listed["patients"][0]["reviewed"] == "Incomplete"


def test_a_moved_slide_is_found_by_its_fingerprint_and_another_in_its_place_is_not_shown(tmp_path):
    detect_discs(write_slide(tmp_path / "a.tif"), tmp_path / "out/a")
    (tmp_path / "archive/2026").mkdir(parents=True)
    (tmp_path / "a.tif").rename(tmp_path / "archive/2026/renamed.tif")
    shutil.copy(write_slide(tmp_path / "a.tif", seed=1), tmp_path / "archive")
    with serving(tmp_path / "out") as server:
        slide = Client(server).slide("a")
        assert "is not the scan that this result was made from" in slide["scan_problem"]
        assert Client(server).send(f"/slides/{slide['id']}/scan/0/0/0").status == 409
    with serving(tmp_path / "out/a", slides=tmp_path / "archive") as server:
        tile = Image.open(io.BytesIO(Client(server).send(f"/slides/{slide['id']}/scan/0/0/0").body))
        assert np.abs(np.asarray(tile) - (128 + texture(1200, 1600) // 2)[:512, :512].astype(int)).mean() < 4


def test_detection_never_loses_a_review(tmp_path):
    (tmp_path / "slides").mkdir()
    slide = write_pyramid(tmp_path / "slides/a.tif", np.full((512, 512, 3), 240, np.uint8), 0.972)
    detect = "detect", f"slide={slide.parent}", f"out={tmp_path / 'out'}"
    assert command(*detect) == 0
    comment = act(tmp_path / "out/a", Commented, text="keep me")
    assert command(*detect, "threshold=0.3") == 0
    slide.write_bytes(b"no slide")
    assert command(*detect) == 1
    assert read_events(tmp_path / "out/a") == [comment]


def test_the_command_names_what_is_wrong(reader, template, tmp_path, capsys):
    results = f"results={template / 'out'}"
    for options, cause in (
        ((), "Pass results="),
        ((f"results={tmp_path}",), "holds no results"),
        ((results, f"port={reader.port}"), "is in use"),
        ((results, "slides=nowhere"), "is not a folder"),
    ):
        assert command("review", "open=false", *options) == 1
        assert cause in capsys.readouterr().err
