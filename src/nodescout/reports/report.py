"""report.html: one slide's result, to review in a browser."""

from pathlib import Path

from nodescout.findings.result import SlideResult
from nodescout.reports.gallery import gallery
from nodescout.reports.layers import first_view, heat_colours, overview_layers
from nodescout.reports.marks import marks
from nodescout.reports.page import write_page
from nodescout.slides.reader import Slide


def write_report(path: Path, result: SlideResult, slide: Slide) -> None:
    """The page stays under 10 MB because each of its parts has a limit: see layers, gallery and marks."""
    write_page(
        path,
        "report.html",
        summary=result.summary,
        grid=result.grid,
        lesions=result.lesions,
        layers=overview_layers(result, slide),
        first_view=first_view(result),
        cards=gallery(result, slide),
        marks=marks(result),
        heat_key=",".join(f"#{colour.tobytes().hex()}" for colour in heat_colours()),
    )
