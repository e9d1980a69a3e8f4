"""What a reviewer does, in Chromium against the real server."""

import errno
import io
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from page_support import CHROMIUM, chromium
from PIL import Image
from playwright.sync_api import expect
from review_support import FAINT, HEIGHT_PX, ITC, MACRO, MICRO, MPP, WIDTH_PX, detect_discs, serving
from support import PINK, write_pyramid

from nodescout.results.record import FailureRecord, Patient
from nodescout.results.review_file import read_events
from nodescout.results.review_outcome import review_outcome
from nodescout.results.writing import write_failure

MARKUP = "<img src=x onerror=alert(1)>&amp;"
GREEN = (40, 160, 60)  # the scan's colour at the micrometastasis, whose radius is 80 px
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    root, image = tmp_path_factory.mktemp("cohort"), np.full((HEIGHT_PX, WIDTH_PX, 3), PINK, np.uint8)
    first = write_pyramid(root / f"{MARKUP}.tif", cv2.circle(image, (1200, 300), 80, GREEN, -1), MPP)
    detect_discs(first, root / "out/a", MACRO, MICRO, ITC, FAINT, patient=Patient(MARKUP))
    detect_discs(shutil.copy(first, root / "b.tif"), root / "out/b", ITC, patient=Patient(MARKUP))
    detect_discs(shutil.copy(first, root / "c.tif"), root / "out/c", FAINT)
    return root


@pytest.fixture
def out(template, tmp_path):
    return shutil.copytree(template / "out", tmp_path / "out")


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A script error, an alert, a blocked resource or a request to another host fails the test."""
    context, faults = browser.new_context(viewport={"width": 1100, "height": 700}, has_touch=True), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    context.on("request", lambda sent: "http://127.0.0.1:" in sent.url or faults.append(sent.url))
    yield context.new_page()
    context.close()
    assert faults == []


@contextmanager
def review_command(out, port=0):
    """The command as a process of its own, which is killed at the end. Yields the address that it prints."""
    words = "review", f"results={out}", "open=false", f"port={port}", f"reviewer='{MARKUP}'"
    program = "from nodescout.cli.main import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", program, *words], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            os.kill(process.pid, signal.SIGKILL)


def open_first_slide(page, address):
    page.goto(address)
    page.click("#continue")
    expect(page.locator("#model-grade")).to_have_text("Macrometastasis")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def drag(page, *points):
    page.mouse.move(*points[0])
    page.mouse.down()
    for point in points[1:]:
        page.mouse.move(*point)
    page.mouse.up()


def green_disc(page):
    """The middle and the width of the scan's green disc on the screen, once it has come to rest."""
    earlier = None
    while True:
        pixels = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB")).astype(int)[:560, :740]
        green = np.argwhere(np.abs(pixels - GREEN).max(axis=2) < 40)
        if len(green) and len(green) == earlier:
            return green.mean(axis=0)[::-1], 2 * np.sqrt(len(green) / np.pi)
        earlier = len(green)


def test_a_review_from_the_worklist_to_the_sign_off_with_a_kill_in_the_middle(page, out):
    grade, stage = page.locator("#reviewed-grade"), page.locator("#reviewed-stage")
    with review_command(out) as address:
        open_first_slide(page, address)
        page.click("#next-finding")
        page.dblclick("#reject")  # which is one verdict
        expect(grade).to_have_text("Micrometastasis")
        expect(stage).to_have_text("pN1mi, so far")
        expect(page.locator("#finding-title")).to_contain_text("Lesion 2 of 3")
        press(page, "r")
        expect(grade).to_have_text("Isolated tumour cells")
        press(page, "Control+z")
        expect(grade).to_have_text("Micrometastasis")
        expect(page.locator("#finding-title")).to_contain_text("Lesion 2 of 3")
    press(page, "c")
    expect(page.locator("#trouble")).to_contain_text("1 action not saved yet")

    with serving(out, port=int(address.split(":")[2].partition("/")[0]), reviewer=MARKUP) as server:
        other_tab = page.context.new_page()
        other_tab.goto(server.address)
        expect(other_tab.locator("#rows tr", has_text="In progress")).to_contain_text("Micrometastasis")
        other_tab.close()
        expect(page.locator("#trouble")).to_be_hidden()
        expect(page.locator(".finding", has_text="✓ Tumour")).to_contain_text("0.63 mm")

        page.check("[name=tab][value=notes]")
        page.fill("#comment textarea", MARKUP)
        page.click("#comment button")
        expect(page.locator("#comments span")).to_have_text(MARKUP)
        page.check("[name=tab][value=case]")
        page.fill("[name=nodes]", "3")
        page.fill("[name=positive]", "2")
        press(page, "Enter")
        expect(page.locator("#patient h3")).to_have_text(f"Patient {MARKUP}: 2 of 4 nodes positive")
        expect(page.locator("#slide-name")).to_have_text(f"{MARKUP}.tif")
        press(page, "s")
        expect(page.locator("#sign-grade")).to_have_text("Micrometastasis")
        press(page, "Enter")
        expect(page.locator("#slide-name")).to_have_text("b.tif")
        press(page, "p")
        expect(page.locator("#signed")).to_contain_text(f"by {MARKUP}")
    outcome = review_outcome(out / "a")
    assert (outcome.signed_off, outcome.grade, outcome.events[0].reviewer) == (True, "micro", MARKUP)
    assert [lesion.verdict for lesion in outcome.lesions] == ["rejected", "confirmed", None]


def test_the_scale_bar_the_ruler_and_a_drawing_are_true_to_the_scan(page, out):
    with serving(out) as server:
        open_first_slide(page, server.address)
        press(page, "o", "ArrowRight", "ArrowRight", "-")
        (x, y), across_px = green_disc(page)
        length, unit = page.inner_text("#scale").split()
        um_per_px = (
            float(length) * {"mm": 1000, "µm": 1}[unit] / page.locator("#scale").bounding_box()["width"]
        )
        assert across_px * um_per_px == pytest.approx(160 * MPP, rel=0.02)

        press(page, "m")
        drag(page, (x, y), (x + across_px / 2, y))
        expect(page.locator("#hint-text")).to_have_text("0.31 mm")
        page.click("#hint-button")
        expect(page.locator("#finding-title")).to_have_text("Lesion 2 of 3: 0.31 mm")

        press(page, "d")
        radius = across_px / 2
        drag(page, (x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius))
        expect(page.locator("#finding-title")).to_contain_text("Drawing D1")
        assert review_outcome(out / "a").drawn.bounds == pytest.approx((1120, 220, 1280, 380), abs=3)
        press(page, "r")
        expect(page.locator("#undo")).to_have_text("Undo erasing")
    assert review_outcome(out / "a").drawn.is_empty


def test_fingers_choose_a_lesion_pinch_and_draw(page, out):
    def touch(kind, *points):
        fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(points)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    with serving(out) as server:
        open_first_slide(page, server.address)
        screen = page.context.new_cdp_session(page)
        (x, y), across_px = green_disc(page)
        page.touchscreen.tap(x, y)
        expect(page.locator("#finding-title")).to_contain_text("Lesion 2 of 3")

        page.tap("[name=tool][value=draw]")
        touch("touchStart", (x - 30, y), (x + 30, y))
        for apart in 40, 50, 60:
            touch("touchMove", (x - apart, y), (x + apart, y))
        touch("touchEnd")
        assert green_disc(page)[1] > 1.4 * across_px
        touch("touchStart", (200, 400))
        for point in (300, 400), (300, 500):
            touch("touchMove", point)
        touch("touchEnd")
        expect(page.locator("#finding-title")).to_contain_text("Drawing D1")
    assert len(read_events(out / "a")) == 1


def test_the_worklist_and_each_slide_keep_their_place(page, out):
    names = page.locator("#rows tbody a")
    with serving(out) as server:
        page.goto(server.address)
        expect(names).to_have_text([f"{MARKUP}.tif", "b.tif", "c.tif"])
        page.select_option("[name=state]", "to_do")
        page.click("th >> text=Model")
        names.first.click()
        press(page, "3")
        page.click("#sign")
        page.click("#sign-next")
        expect(page.locator("#slide-name")).to_have_text("b.tif")
        page.click(".finding")
        expect(page.locator("#position")).to_have_text("2 of 3")
        expect(page.locator("#power")).to_contain_text("enlarged")  # once the view has zoomed in
        power = page.inner_text("#power")
        page.click("#next-slide")
        expect(page.locator("#model-grade")).to_have_text("Macrometastasis")
        page.go_back()
        page.reload()
        expect(page.locator("#finding-title")).to_contain_text("Lesion 1 of 1")
        expect(page.locator("#power")).to_have_text(power)
        press(page, "w")
        expect(names).to_have_text(["b.tif", f"{MARKUP}.tif"])
        expect(page.locator("#progress-text")).to_have_text("1 of 3 slides signed off")
        page.check("[name=table][value=patients]")
        expect(page.locator("#rows td").first).to_have_text(MARKUP)


def test_rejecting_all_that_a_new_detection_found_keeps_what_was_confirmed(page, out, template):
    with serving(out) as server:
        open_first_slide(page, server.address)
        press(page, "ArrowRight", "ArrowRight", "c")
        expect(page.locator("#undo")).to_have_text("Undo confirmation")
        detect_discs(template / "b.tif", out / "a", MACRO, (600, 150, 80, 0.9), ITC)
        expect(page.locator(".finding", has_text="E1")).to_contain_text("0.63 mm")
        page.click("#reject-rest")
        expect(page.locator("#reviewed-grade")).to_have_text("Micrometastasis")
    assert [lesion.verdict for lesion in review_outcome(out / "a").lesions] == ["rejected", None, "rejected"]


def test_a_full_disk_and_a_second_tab_lose_nothing(page, out):
    with serving(out) as server:
        open_first_slide(page, server.address)
        other_tab = page.context.new_page()
        open_first_slide(other_tab, server.address)
        with mock.patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device")):
            press(page, "ArrowRight", "r")
            expect(page.locator("#trouble")).to_contain_text("No space left on device")
            page.close()
        press(other_tab, "ArrowRight", "ArrowRight", "r")
        expect(other_tab.locator("#reviewed-grade")).to_have_text("Isolated tumour cells")
    assert len(read_events(out / "a")) == 2


def test_a_refused_slide_is_opened_at_the_reviewers_resolution_and_signed_off(page, template, tmp_path):
    refused = FailureRecord(slide=str(template / "b.tif"), error="No.", refusal="wrong_mpp", mpp=1.0)
    write_failure(tmp_path / "b", replace(refused, patient=Patient("P")))
    with serving(tmp_path) as server:
        page.goto(server.address)
        page.click("text=b.tif")
        expect(page.locator("#scan-problem")).to_contain_text("resolution")
        expect(page.locator("#sign")).to_be_disabled()
        page.fill("[name=mpp]", str(MPP))
        press(page, "Enter")
        assert green_disc(page)[1] > 0
        press(page, "s")
        expect(page.locator("#sign-grade")).to_have_text("No grade")
        page.check("[name=byEye]")
        page.click("#sign-stay")
        expect(page.locator("#reviewed-stage")).to_have_text("pN0")
