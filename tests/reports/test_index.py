"""index.html and cohort.csv."""

import csv
import io
import re
import shutil
from urllib.parse import unquote

import msgspec
from page_support import HOSTILE
from records import macro_of, record_of

from nodescout.core.notes import Note
from nodescout.reports.cohort_table import write_cohort_table
from nodescout.reports.html.cohort_page import write_index
from nodescout.reports.html.slide_page import write_report
from nodescout.results.record import FailureRecord, UnreadArea


def test_index_lists_the_slides_to_scan_again(page, tmp_path):
    wide, narrow = UnreadArea("out_of_focus", 1.5, True), UnreadArea("inked", 0.01, False)
    cut = msgspec.structs.replace(macro_of(3.0), at_least=True)
    records = {
        "soft": record_of("soft.tif", None, None, status="partial", unread=(narrow, wide)),
        "speck": record_of("speck.tif", "macro", unread=(narrow,), lesions=(cut,)),
        "sparse": record_of(
            "sparse.tif", unread=(UnreadArea("not_sampled", 5, True),), examined_fraction=0.5
        ),
        "ihc": FailureRecord(slide="ihc.tif", error="It is brown.", refusal="not_he"),
    }
    write_index(tmp_path / "index.html", records, [])
    write_cohort_table(tmp_path / "cohort.csv", records, [])
    page.goto((tmp_path / "index.html").as_uri())
    cells = page.locator("#scan-again td").all_inner_texts()
    assert cells == ["soft.tif", "", "1.50 mm² out of focus", "Focus again."]
    assert "1 not H&E, 1 partly read, 1 sampled only in part" in page.inner_text(".warning")
    assert all(words in page.inner_text("#slides") for words in ("at least 3.00", "No grade: not H&E"))
    rows = list(csv.DictReader(io.StringIO((tmp_path / "cohort.csv").read_text("utf-8"))))
    assert {row["slide"]: row["scan_again"] for row in rows if row["scan_again"]} == {
        "soft.tif": "out_of_focus"
    }


def test_reports_follow_the_order_and_filter_of_the_index_which_keeps_them(page, slide, result, tmp_path):
    def press_for(key, name):
        page.keyboard.press(key)
        page.wait_for_url(lambda url: unquote(url.partition("#")[0]).endswith(name))

    (tmp_path / "a").mkdir()
    write_report(tmp_path / "a/report.html", result, slide)
    records = {
        name: record_of(f"{name}.tif", grade, probability)
        for name, grade, probability in (("a", "itc", 0.6), ("b", "micro", 0.9), (HOSTILE, "itc", 0.8))
    }
    for name in "b", HOSTILE:
        shutil.copytree(tmp_path / "a", tmp_path / name)
    write_index(tmp_path / "index.html", records, [])
    page.goto((tmp_path / "index.html").as_uri())
    page.check("[value=grade-itc]")
    page.dblclick("th >> text=Tumour probability")
    page.click("#slides a:visible")
    page.wait_for_url("**/a/report.html#*")
    assert page.inner_text("#position") == "1 of 2"
    press_for("]", f"{HOSTILE}/report.html")
    assert page.locator("#neighbours a[href]").all_inner_texts() == ["All slides", "‹ Previous"]  # noqa: RUF001
    press_for("i", "index.html")
    assert page.locator("#slides a:visible").all_inner_texts() == ["a.tif", f"{HOSTILE}.tif"]
    assert page.inner_text(".last-opened a") == f"{HOSTILE}.tif"

    page.goto((tmp_path / HOSTILE / "report.html").as_uri())  # not by way of the index
    press_for("[", "b/report.html")
    page.goto(shutil.copy(tmp_path / "a/report.html", tmp_path / "sent.html").as_uri())
    assert page.is_hidden("#neighbours")


def test_index_ranks_filters_and_links(page, out):
    def column(table, number):
        return page.locator(f"#{table} tbody tr:visible td:nth-child({number})").all_inner_texts()

    page.goto((out / "index.html").as_uri())
    assert column("slides", 3) == [
        *("Macrometastasis", "At least micrometastasis", "Failed", "No tissue found"),
        *("Negative where examined", "Negative"),
    ]
    assert "1 failed, 1 partly read, 1 with no tissue found, 1 sampled only" in page.inner_text(".warning")
    assert column("patients", 1) == [HOSTILE, "=1+1"]
    assert column("patients", 2) == ["pN1", "Incomplete, at least pN1mi"]
    assert page.locator("a", has_text="bad.tif").count() == 0
    page.check("[value=unfinished]")
    assert column("slides", 1) == [f"{HOSTILE}.tif", "bad.tif", "blank.tif", "=1+1.tif"]
    page.fill("[type=search]", "<B>")
    page.click("#slides a:visible")
    assert page.inner_text("#slide-name") == f"{HOSTILE}.tif"


def test_cohort_table_keeps_text_as_text_and_gives_no_zero_for_the_unexamined(out):
    text = (out / "cohort.csv").read_text(encoding="utf-8")
    assert text.startswith("slide,status,grade,tumor_probability,")
    rows = {row["slide"]: row for row in csv.DictReader(io.StringIO(text))}
    assert list(rows) == ["big.tif", f"{HOSTILE}.tif", "bad.tif", "blank.tif", "'=1+1.tif", "clear.tif"]
    assert [rows["bad.tif"][name] for name in ("patient", "patient_stage", "notes")] == [
        *("'=1+1", "incomplete", "bad.tif cannot be opened.")
    ]
    assert [rows["blank.tif"][name] for name in ("grade", "lesions", "tumor_mm2")] == ["", "", ""]
    assert (rows["big.tif"]["largest_lesion_mm"], rows["big.tif"]["patient_stage"]) == ("3.0", "pN1")


def test_files_name_their_maker_and_no_folder(out):
    for path in out / "index.html", out / HOSTILE / "report.html", out / "cohort.csv":
        content = path.read_bytes()
        assert b"Jane Doe" not in content and bytes(out) not in content
        assert path.suffix == ".csv" or b'<meta name="generator" content="NodeScout">' in content[:300]


def test_index_holds_ten_thousand_slides(tmp_path):
    records = {
        f"s{n}": record_of(f"s{n}.tif", probability=n / 1e5, notes=(Note("text", {"text": "Said once."}),))
        for n in range(10_000)
    }
    write_index(tmp_path / "index.html", records, [])
    text = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert re.findall(r'href="s(\d+)/report.html"', text) == [str(n) for n in range(9_999, -1, -1)]
    assert text.count("Said once.") == 1
