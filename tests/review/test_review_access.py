"""Who may ask the review server, and for what."""

import json
import queue
from unittest import mock
from urllib.parse import urlsplit

from review_client import Client
from review_support import serving

from nodescout.results.review_file import read_events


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
