"""The review server's actions, stages and exports, without a browser."""

import io
import json
import shutil

import numpy as np
import pytest
import shapely
from msgspec.structs import replace
from PIL import Image
from review_client import Client
from review_support import FAINT, MACRO, MICRO, MPP, act, box, detect_discs, serving, write_slide
from support import command, texture, write_pyramid

from nodescout.results.review_file import Commented, read_events
from nodescout.results.saved_result import SavedResult
from nodescout.slides.scenes import Scene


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


def test_a_cut_lesion_makes_the_grade_at_least_once_a_larger_one_is_rejected(client, out, template):
    whole, cut = SavedResult(out / "a").record.lesions[:2]
    detect_discs(
        template / "slides/a.tif", out / "a", MACRO, MICRO, lesions=(whole, replace(cut, at_least=True))
    )
    client.act("a", "judged", verdict="rejected", outline=client.slide("a")["findings"][0]["outline"])
    assert client.slide("a")["reviewed_headline"] == "At least micrometastasis"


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
