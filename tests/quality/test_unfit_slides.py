"""Slides that are not H&E, or whose resolution is wrong, get no grade and the cause."""

import csv

import cv2
import numpy as np
import pytest
from support import command, drawn_node, read_json, write_pyramid

from benchmarks.degradations import faded, under_dye
from nodescout import NodeScoutError, detect_cohort, open_slide
from nodescout.core.files import fingerprint
from nodescout.quality.checks import QualityChecks
from nodescout.quality.refusal import UnfitSlideError
from nodescout.quality.slide_checks import check_slide
from nodescout.slides.tissue.finders import StainedTissue

BLUE_NUCLEI, DAB, ANILINE_BLUE = (0.72, 0.62, 0.3), (0.4, 0.85, 1.2), (0.9, 0.45, 0.3)
FAST_RED, COUNTERSTAIN = (BLUE_NUCLEI, (0.3, 1.7, 0.9)), (BLUE_NUCLEI, (0.35, 0.3, 0.15))


def refusal_of(path, mpp=None):
    with open_slide(path, mpp) as slide:
        overview = slide.overview()
        try:
            check_slide(slide, overview, StainedTissue()(slide, overview), QualityChecks())
        except UnfitSlideError as error:
            return error.refusal
    return None


def beside(larger, smaller):
    return np.hstack([larger[:, :352], smaller[:, :160]])


def grey(pixels):
    return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


@pytest.mark.parametrize(
    ("draw", "refusal"),
    [
        pytest.param(lambda: drawn_node(), None, id="H&E"),
        pytest.param(lambda: faded(drawn_node().astype(np.float32), 0.35), None, id="pale"),
        pytest.param(lambda: drawn_node() * (1, 0.97, 0.88), None, id="yellowed"),
        pytest.param(lambda: drawn_node(cytoplasm=(0.03, 0.4, 0.05)), None, id="very blue"),
        pytest.param(lambda: drawn_node(cytoplasm=(0.2, 2.2, 1.8)), None, id="bloody"),
        pytest.param(lambda: grey(drawn_node()), "not_he", id="greyscale"),
        pytest.param(lambda: drawn_node(cytoplasm=(0, 0, 0)), "not_he", id="haematoxylin"),
        pytest.param(lambda: drawn_node(BLUE_NUCLEI, DAB), "not_he", id="immunostain"),
        pytest.param(lambda: drawn_node((0.6, 0.6, 0.5), ANILINE_BLUE), "not_he", id="trichrome"),
        pytest.param(lambda: beside(drawn_node(*FAST_RED), drawn_node(*COUNTERSTAIN)), "not_he", id="red"),
        pytest.param(lambda: beside(drawn_node(*FAST_RED), drawn_node()), None, id="pink and purple"),
        pytest.param(lambda: beside(drawn_node(), under_dye(drawn_node(), 0.5, "blue")), None, id="blue ink"),
    ],
)
def test_only_other_stains_are_refused(tmp_path, draw, refusal):
    assert refusal_of(write_pyramid(tmp_path / "a.tif", draw().astype(np.uint8), 0.972)) == refusal


def test_real_slides_are_refused_for_their_stain_or_a_factor_of_two(reference_data):
    assert refusal_of(reference_data / "nodes/small_focus_cytokeratin.tif") == "not_he"
    for name, mpp in ("nodes/small_focus_he.tif", 0.5), ("regions_10x/10072.jpg", 0.972):
        refusals = [refusal_of(reference_data / name, mpp * factor) for factor in (0.5, 1, 2)]
        assert refusals == ["wrong_mpp", None, "wrong_mpp"]


def test_a_wrong_resolution_names_the_option_and_leaves_no_earlier_grade(tmp_path):
    path = write_pyramid(tmp_path / "a.tif", drawn_node(), 0.972)
    options = f"slide={path}", f"out={tmp_path}"
    assert command("detect", *options, "mpp=0.486", "quality.resolution=false") == 0
    assert command("detect", *options, "mpp=0.486") == 1
    summary = read_json(tmp_path / "a/summary.json")
    assert (summary["status"], summary["grade"], summary["refusal"]) == ("failed", None, "wrong_mpp")
    assert (summary["mpp"], summary["fingerprint"]) == (0.486, fingerprint(path))
    assert "mpp=, which may be 0.972" in summary["error"]


def test_an_immunostain_leaves_a_patient_incomplete_only_where_it_stands_alone(tmp_path):
    for patient in "ab":
        write_pyramid(tmp_path / f"{patient}_he.tif", drawn_node(), 0.972)
        write_pyramid(tmp_path / f"{patient}_ck.tif", drawn_node(BLUE_NUCLEI, DAB), 0.972)
    rows = "slide,patient,node", "a_he.tif,A,1", "a_ck.tif,A,1", "b_he.tif,B,1", "b_ck.tif,B,2"
    (tmp_path / "list.csv").write_text("\n".join(rows))
    summaries = detect_cohort(tmp_path / "list.csv", out=tmp_path / "out")
    assert [summary.get("refusal") for summary in summaries] == [None, "not_he"] * 2
    with (tmp_path / "out/patients.csv").open() as file:
        first, second = csv.DictReader(file)
    assert first["stage"].startswith("pN") and float(first["least_examined"]) == 1
    assert second["stage"] == "incomplete" and "b_ck is not H&E" in second["problems"]


@pytest.mark.parametrize("size", [(1, 1), (20, 4000), (4000, 20)])
def test_a_sliver_of_tissue_is_not_called_negative(tmp_path, size):
    cv2.imwrite(str(tmp_path / "sliver.png"), np.full((*size, 3), (170, 110, 190), np.uint8))
    with pytest.raises(NodeScoutError, match=r"only [\d.]+ um across.*mpp="):
        refusal_of(tmp_path / "sliver.png", mpp=0.5)
