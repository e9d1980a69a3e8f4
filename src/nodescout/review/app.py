"""The server's addresses, and what each answers."""

import json
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route

from nodescout.core.errors import NodeScoutError, require
from nodescout.reports.html.layers import heat_key
from nodescout.reports.html.page import TEMPLATES
from nodescout.results.record import ResultRecord
from nodescout.review import tiles
from nodescout.review.actions import RefusedActionError, store_action
from nodescout.review.exports import reviewed_outlines, write_patient_table, write_slide_table
from nodescout.review.guard import Guard, Tokens
from nodescout.review.patients import patient_of, reviewed_patients
from nodescout.review.results_folder import ResultsFolder, SlideReview, UnknownSlideError
from nodescout.review.slide_files import SlideFiles
from nodescout.review.slide_view import slide_view, unread_outlines
from nodescout.review.status import revision_of
from nodescout.review.worklist import patient_row, worklist

PAGE = Path(__file__).with_name("page")
VIEWER = PAGE / "vendor" / "openseadragon.min.js"  # hatch_build.py puts it there
SHARED_WITH_REPORT = TEMPLATES / "page.css", TEMPLATES / "marks.js"
# Windows may have other types in its registry, and a browser runs no module of the wrong type.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
MAX_ACTION_BYTES = 32_000_000
NO_RESOLUTION = "Sizes and grades depend on this slide's resolution. Give it in the panel, to see the slide."


class ReviewApp:
    """Each method answers one address. Starlette runs those that are not async on its threads."""

    def __init__(self, results: ResultsFolder, slides: SlideFiles, reviewer: str) -> None:
        self.results, self.slides, self.reviewer = results, slides, reviewer
        self.files = {path.name: path for path in (*PAGE.glob("*.*"), VIEWER, *SHARED_WITH_REPORT)}
        self.storing = Lock()  # a sign-off is checked and stored with nothing in between
        self._worklist_at = lru_cache(1)(self._read_worklist)
        self._worklist_at(results.revision())  # so that a damaged list of patients stops the command

    def guarded_by(self, tokens: Tokens) -> Starlette:
        tile = "{shrink:int}/{column:int}/{row:int}"
        of_slide = [
            Route("/review", self.review),
            Route("/actions", self.action, methods=["POST"]),
            Route("/unread", self.unread),
            Route("/reviewed.geojson", self.outlines),
            Route(f"/scan/{tile}", self.scan_tile),
            Route(f"/heatmap/{tile}", self.heatmap_tile),
            Route("/thumbnail/{x_px:int}/{y_px:int}", self.thumbnail),
        ]
        routes = [
            Route("/", self.file),
            Route("/page/{name}", self.file),
            Route("/session", self.session),
            Route("/worklist", self.worklist),
            Route("/tables/reviewed_slides.csv", self.slide_table),
            Route("/tables/reviewed_patients.csv", self.patient_table),
            Mount("/slides/{id}", routes=of_slide),
        ]
        return Starlette(
            routes=routes,
            middleware=[Middleware(Guard, tokens)],
            exception_handlers={NodeScoutError: _explain, OSError: _explain},
        )

    async def file(self, request: Request) -> Response:
        if path := self.files.get(request.path_params.get("name", "index.html")):
            return FileResponse(path, media_type=MEDIA_TYPES[path.suffix])
        return PlainTextResponse("Not Found", 404)

    def session(self, request: Request) -> Response:
        about = {"id": self.results.id, "name": self.results.path.name, "reviewer": self.reviewer}
        return _json(about | {"heat_key": heat_key()})

    def worklist(self, request: Request) -> Response:
        return Response(self._worklist_at(self.results.revision()), media_type="application/json")

    def slide_table(self, request: Request) -> Response:
        return _table(lambda path: write_slide_table(path, self.results.read()[1]))

    def patient_table(self, request: Request) -> Response:
        return _table(lambda path: write_patient_table(path, reviewed_patients(*self.results.read())))

    def review(self, request: Request) -> Response:
        """Answers with no content if the page's `revision` is still the current one."""
        slide_id = request.path_params["id"]
        if request.query_params.get("revision") == revision_of(self.results.folder_of(slide_id)):
            return Response(status_code=204)
        return self._view(slide_id)

    async def action(self, request: Request) -> Response:
        if not 0 < int(request.headers.get("content-length", 0)) <= MAX_ACTION_BYTES:
            raise RefusedActionError(
                f"An action must give its length, of at most {MAX_ACTION_BYTES:,} bytes."
            )
        return await run_in_threadpool(self._store, request.path_params["id"], await request.body())

    def unread(self, request: Request) -> Response:
        return _json(unread_outlines(self.results.saved(request.path_params["id"])))

    def outlines(self, request: Request) -> Response:
        slide_id = request.path_params["id"]
        review = self.results.review(slide_id)
        images = (self._record(slide_id) if review.failed else self.results.saved(slide_id)).viewer_images
        text = reviewed_outlines(review, images)
        return _download(text.encode(), "application/geo+json")

    def scan_tile(self, request: Request) -> Response:
        where = dict(request.path_params)
        slide = self.slides.open(self._record(where.pop("id")))
        return Response(tiles.scan_tile(slide, **where), media_type="image/jpeg")

    def thumbnail(self, request: Request) -> Response:
        where = dict(request.path_params)
        slide = self.slides.open(self._record(where.pop("id")))
        return Response(tiles.thumbnail(slide, **where), media_type="image/jpeg")

    def heatmap_tile(self, request: Request) -> Response:
        where = dict(request.path_params)
        saved = self.results.saved(where.pop("id"))
        return Response(tiles.heatmap_tile(saved, **where), media_type="image/png")

    def _read_worklist(self, revision: str) -> bytes:
        cohort, slides = self.results.read()
        return bytes(_json(worklist(slides, reviewed_patients(cohort, slides))).body)

    def _record(self, slide_id: str) -> ResultRecord:
        """Raises NodeScoutError for a failed slide whose file cannot be read."""
        saved = self.results.saved(slide_id)
        return self.slides.with_frame(self.results.review(slide_id).record) if saved.failed else saved.record

    def _review(self, slide_id: str) -> SlideReview:
        review = self.results.review(slide_id)
        if review.failed:
            with suppress(NodeScoutError):  # the view says why
                return replace(review, record=self.slides.with_frame(review.record))
        return review

    def _store(self, slide_id: str, body: bytes) -> Response:
        with self.storing:
            store_action(self._review(slide_id), body, self.reviewer)
        return self._view(slide_id)

    def _view(self, slide_id: str) -> Response:
        review = self._review(slide_id)
        view = slide_view(review, self.results.saved(slide_id))
        patient = patient_of(slide_id, *self.results.read())
        view["patient"] = patient_row(patient) if patient else None
        try:
            self.slides.open(review.record)
            require(not review.failed or review.failed.mpp, NO_RESOLUTION)
        except NodeScoutError as error:
            view["scan_problem"] = str(error)
        return _json(view)


def _json(content: Any) -> Response:
    # Python's own encoder escapes the stray bytes of a file name that is not UTF-8.
    text = json.dumps(content, separators=(",", ":"), default=msgspec.structs.asdict)
    return Response(text, media_type="application/json")


def _table(write: Callable[[Path], None]) -> Response:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "table.csv"))
        return _download(path.read_bytes(), "text/csv")


def _download(content: bytes, media_type: str) -> Response:
    return Response(content, media_type=media_type, headers={"Content-Disposition": "attachment"})


def _explain(request: Request, error: Exception) -> Response:
    """The page gives up on an action only at 422. It keeps it, and tries again, after any other failure."""
    if isinstance(error, OSError):
        return PlainTextResponse(f"{error.strerror or error}.", 503)
    statuses: dict[type, int] = {RefusedActionError: 422, UnknownSlideError: 404}
    return PlainTextResponse(str(error).encode(errors="backslashreplace"), statuses.get(type(error), 409))
