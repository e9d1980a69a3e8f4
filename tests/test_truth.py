import re

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from support import square, write_outlines

from nodescout import NodeScoutError
from nodescout.slides import raster_truth
from nodescout.slides.asap import read_asap, write_asap
from nodescout.slides.outlines import covered_share, polygons_of, rasterize, trace
from nodescout.slides.truth import find_truths, read_truth


def random_outlines(rng):
    discs = shapely.buffer(shapely.points(rng.uniform(-20, 220, (9, 2))), rng.uniform(5, 60, 9))
    return polygons_of(shapely.union_all(discs[:6]).difference(shapely.union_all(discs[6:])))


@pytest.mark.parametrize(
    ("tumor", "cut_out"), [("_0", "_2"), ("metastases", "normal"), ("Tumor", "Exclusion")]
)
def test_island_inside_exclusion_stays_tumor(tmp_path, tumor, cut_out):
    outlines = (tumor, square(45, 45, 10)), (cut_out, square(20, 20, 60)), (tumor, square(0, 0, 100))
    geometry = read_asap(write_outlines(tmp_path / "a.xml", *outlines))
    assert geometry.area == 100**2 - 60**2 + 10**2
    assert shapely.contains_xy(geometry, [50, 30, 10], [50, 30, 10]).tolist() == [True, False, True]


def test_a_self_crossing_outline_keeps_both_lobes(tmp_path):
    bow_tie = [(0, 0), (10, 10), (10, 0), (0, 10)]
    assert read_asap(write_outlines(tmp_path / "a.xml", ("Tumor", bow_tie))).area == 50


def test_decimal_commas_are_read(tmp_path):
    vertices = [("0,5", "0"), ("10,5", "0"), ("10,5", "4"), ("0,5", "4")]
    assert read_asap(write_outlines(tmp_path / "a.xml", ("Tumor", vertices))).bounds == (0.5, 0, 10.5, 4)


def test_bad_annotations_name_their_cause(tmp_path):
    (tmp_path / "cut.xml").write_text("<ASAP_Annotations><Annotations>")
    (tmp_path / "other.xml").write_text("<Annotations/>")
    cases = {
        tmp_path / "cut.xml": "not well-formed",
        tmp_path / "other.xml": "not an ASAP",
        write_outlines(tmp_path / "group.xml", ("Stroma", square(0, 0, 9))): "group 'Stroma'",
        write_outlines(tmp_path / "nan.xml", ("Tumor", [(0, 0), ("x", 1), (1, 1)])): "not a pixel position",
        write_outlines(tmp_path / "far.xml", ("Tumor", square(5000, 0, 9))): "outside its slide",
    }
    for path, cause in cases.items():
        with pytest.raises(NodeScoutError, match=f"{path.name}.*{cause}"):
            read_truth(path, (1000, 1000))


@pytest.mark.parametrize("seed", range(15))
def test_outlines_survive_asap_and_rasterise_as_shapely_says(tmp_path, seed):
    rng = np.random.default_rng(seed)
    outlines, cell = random_outlines(rng), rng.uniform(2, 9)
    y, x = (np.indices((30, 41)) + 0.5) * cell
    expected = shapely.contains_xy(outlines, x + 3, y - 7)
    np.testing.assert_array_equal(rasterize(outlines, (30, 41), cell, (3, -7)), expected)
    write_asap(tmp_path / "a.xml", outlines)
    assert read_asap(tmp_path / "a.xml").symmetric_difference(outlines).area < 0.01 * outlines.length


@pytest.mark.parametrize("seed", range(15))
def test_traced_masks_and_their_shares_match_pixel_counts(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((24, 31)) < rng.uniform(0.1, 0.9)
    outlines = trace(mask)
    assert outlines.is_valid
    np.testing.assert_array_equal(rasterize(outlines, mask.shape, 1), mask)
    points = rng.integers(0, (31, 24), (20, 2))
    expected = [mask[max(0, y - 4) : y + 4, max(0, x - 4) : x + 4].mean() for x, y in points]
    np.testing.assert_allclose(covered_share(outlines, points, 8, (31, 24)), expected)


@pytest.mark.parametrize(("normal", "tumor"), [(0, 1), (0, 255), (1, 2)])
@pytest.mark.parametrize("name", ["m.png", "m.tif"])
def test_masks_of_any_coding_and_scale_give_the_same_outline(tmp_path, normal, tumor, name):
    values = np.full((50, 80), normal, np.uint8)
    values[10:20, 30:70] = tumor
    Image.fromarray(values).save(tmp_path / name)
    assert read_truth(tmp_path / name, (640, 400), True).equals(shapely.box(240, 80, 560, 160))


def test_a_large_tiled_mask_is_thinned_in_place(tmp_path, monkeypatch):
    values = np.ones((300, 500), np.uint8)
    values[90:210, 120:390] = 2
    tifffile.imwrite(tmp_path / "m.tif", values, tile=(64, 64), compression="zlib")
    monkeypatch.setattr(raster_truth, "MAX_PIXELS", 20_000)
    assert read_truth(tmp_path / "m.tif", (500, 300)).equals(shapely.box(120, 90, 390, 210))


def test_a_normal_slides_tissue_mask_is_not_tumor(tmp_path):
    for side in 32, 16:
        tifffile.imwrite(tmp_path / "m.tif", np.eye(side, dtype=np.uint8), append=True)
    assert read_truth(tmp_path / "m.tif", (32, 32), has_tumor=False).is_empty
    for label in None, True:
        with pytest.raises(NodeScoutError, match="only 0 and 1"):
            read_truth(tmp_path / "m.tif", (32, 32), label)
    with pytest.raises(NodeScoutError, match="not the shape of its slide"):
        read_truth(tmp_path / "m.tif", (320, 3200), has_tumor=True)


def test_annotations_are_found_beside_their_slides(tmp_path):
    for name in "A.tif", "A.XML", "b.png", "b_mask.png", "c.tif":
        (tmp_path / name).touch()
    assert {key: path.name for key, path in find_truths(tmp_path).items()} == {
        "a": "A.XML",
        "b": "b_mask.png",
    }


def test_real_asap_outlines_have_their_shoelace_area(reference_data):
    path = reference_data / "annotation_formats/asap_patient_004_node_4.xml"
    area = 0
    for block in path.read_text().split("<Coordinates>")[1:]:
        x, y = np.array(re.findall(r'X="(.+?)" Y="(.+?)"', block), float).T
        area += abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    assert read_asap(path).area == pytest.approx(area)
