"""How long a reviewer waits in the review app, in Chromium against the real command.

    python benchmarks/review.py venous-invasion.tif WORK

The server and Chromium, with no GPU, share two AVX2 cores. The slide is real, with 320 mm2 of tissue, and the
cohort is copies of its result.

    Wait                                                     Median  Longest
    First view of the slide, until it is sharp               0.58 s  0.65 s
    A new field at 5x, 10x or 20x, until it is sharp         0.19 s  0.31 s
    A verdict, until it is stored and the grade follows      0.41 s  0.54 s
    A worklist of 2,000 slides, once the server has started  0.51 s  0.55 s
    Starting the server on those                             2.2 s   2.4 s
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright
from race import row, run, script

from nodescout.results.review_file import REVIEW, Judged, append_event, to_outline
from nodescout.results.review_outcome import review_outcome
from nodescout.results.saved_result import SUMMARY, SavedResult, folders_in

SLIDES, REVIEWED_SHARE, RUNS, FIELDS = 2000, 0.5, 3, 12
WINDOW = {"width": 1440, "height": 900}
# Does something in the page, and gives the seconds until every tile in view is drawn at its finest.
UNTIL_SHARP = """async (change) => {
  const frame = () => new Promise(requestAnimationFrame);
  const start = performance.now();
  change();
  let image;
  while (!(image = OpenSeadragon.getViewer("viewer")?.world.getItemAt(0))) await frame();
  do await frame().then(frame); while (!image.getFullyLoaded());
  return (performance.now() - start) / 1000;
}"""
GO_TO = """() => {
  const { viewport, world } = OpenSeadragon.getViewer("viewer");
  viewport.zoomTo(world.getItemAt(0).imageToViewportZoom(%f), null, true);
  viewport.panTo(world.getItemAt(0).imageToViewportCoordinates(%d, %d), true);
}"""


@contextmanager
def served(results: Path) -> Iterator[tuple[str, float]]:
    """The address of a new server, and the seconds until it printed it."""
    program = "from nodescout.cli.main import main; main()"
    command = [sys.executable, "-c", program, "review", f"results={results}", "open=false", "port=0"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server.stdout.readline().strip(), time.perf_counter() - start
        finally:
            server.terminate()


def open_worklist(browser: Browser, address: str) -> tuple[Page, float]:
    page = browser.new_page(viewport=WINDOW)
    page.goto(address, wait_until="commit")
    drawn = page.wait_for_function("() => document.querySelector('#rows tbody tr') && performance.now()")
    return page, drawn.json_value() / 1000


def until_sharp(page: Page, change: str) -> float:
    return page.evaluate(f"({UNTIL_SHARP})({change})")


def time_slide(browser: Browser, folder: Path) -> None:
    """Each run has a new server and a new tab, and goes to fields of tissue that it has not seen."""
    saved, random = SavedResult(folder), np.random.default_rng(0)
    tissue, first, fields, verdicts = np.argwhere(saved.tissue()), [], [], []
    for _ in range(RUNS):
        (folder / REVIEW).unlink(missing_ok=True)
        with served(folder.parent) as (address, _):
            page, _ = open_worklist(browser, address)
            first.append(until_sharp(page, "() => document.querySelector('#rows tbody a').click()"))
            for number, (x, y) in enumerate(saved.grid.centres(*random.choice(tissue, FIELDS).T)):
                power = (5, 10, 20)[number % 3]
                fields.append(until_sharp(page, GO_TO % (power * saved.record.mpp / 10, x, y)))
            page.keyboard.press("ArrowRight")
            for _ in range(4):
                start = time.perf_counter()
                page.keyboard.press("c")
                page.wait_for_function("() => document.getElementById('saved').textContent === 'All saved'")
                verdicts.append(time.perf_counter() - start)
            page.close()
    report("First view of the slide", first)
    report("A new field at 5x, 10x or 20x, until it is sharp", fields)
    report("A verdict, until it is stored and the grade follows", verdicts)


def large_cohort(folder: Path, out: Path) -> Path:
    """Copies of one result, five to a patient, some with a review. The worklist needs no more of each."""
    (folder / REVIEW).unlink(missing_ok=True)
    summary = json.loads((folder / SUMMARY).read_text())
    about = {"id": "1", "reviewer": "", "time": "", "fingerprint": summary["fingerprint"]}
    outline = to_outline(review_outcome(folder).lesions[-1].outline)
    append_event(folder, Judged(**about, verdict="rejected", outline=outline))
    for number in range(SLIDES):
        copy = out / f"slide_{number}"
        if not copy.exists():
            copy.mkdir(parents=True)
            patient = {"name": f"P{number // 5}", "node": str(number % 5), "listed": []}
            own = summary | {"slide": f"/slides/slide_{number}.svs", "patient": patient}
            (copy / SUMMARY).write_text(json.dumps(own, indent=2))
            if number < REVIEWED_SHARE * SLIDES:
                shutil.copy(folder / REVIEW, copy)
                (copy / "lesions.geojson").symlink_to(folder / "lesions.geojson")
    with served(out):  # which sums up each review once, as the app does when one is made
        return out


def time_worklist(browser: Browser, out: Path) -> None:
    starts, opens = [], []
    for _ in range(RUNS):
        with served(out) as (address, seconds):
            page, opened = open_worklist(browser, address)
            page.close()
        starts.append(seconds)
        opens.append(opened)
    report(f"A worklist of {SLIDES:,} slides", opens)
    report("Starting the server on them", starts)


def report(what: str, seconds: list[float]) -> None:
    row(what, f"{statistics.median(seconds):.2f} s", f"{max(seconds):.2f} s", len(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("slide", type=Path, help="a large slide with lesions, such as venous-invasion.tif")
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    if not folders_in(work / "one/results"):
        run(script("detect.py", f"slide={arguments.slide.resolve()}", "out=results"), work / "one")
    (folder,) = folders_in(work / "one/results")
    cohort = large_cohort(folder, work / "cohort")
    row("Wait", "Median", "Longest", "Times")
    with sync_playwright() as playwright:
        options = ["--disable-background-networking", "--disable-component-update"]
        options.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
        time_slide(browser, folder)
        time_worklist(browser, cohort)


if __name__ == "__main__":
    main()
