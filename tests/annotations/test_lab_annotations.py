"""Annotations as laboratories have them: HALO's, compressed, and under the names that viewers give."""

import gzip
import json
import shutil
import zipfile
from hashlib import sha256

import numpy as np
import pytest
import shapely
from PIL import Image
from support import square, texture, write_pyramid

from nodescout import NodeScoutError
from nodescout.annotations import shapes
from nodescout.annotations.truth import find_truths, read_truth
from nodescout.data.records import SlideRecord

SQUARE = shapely.box(400, 400, 1000, 1000)
# The value of the background, and of two squares on it.
GREY_MASKS = {"plain": (0, 255, 255), "in_tissue": (1, 2, 2), "apart": (0, 1, 2), "white": (255, 0, 0)}
GEOJSON = json.dumps(
    {"type": "Feature", "geometry": SQUARE.__geo_interface__, "properties": {"classification": "Tumor"}}
).encode()


def halo(path, **layers):
    """From each layer's regions: (type, vertices, other attributes)."""
    text = "<Annotations>"
    for name, regions in layers.items():
        text += f'<Annotation Name="{name.replace("_", " ")}"><Regions>'
        for kind, vertices, *attributes in regions:
            points = "".join(f'<V X="{x}" Y="{y}"/>' for x, y in vertices)
            text += f'<Region Type="{kind}" {" ".join(attributes)}><Vertices>{points}</Vertices></Region>'
        text += "</Regions></Annotation>"
    path.write_text(text + "</Annotations>")
    return path


@pytest.mark.parametrize("name", ["halo.xml", "square.geojson.gz", "palette_mask.png"])
def test_laboratory_files_give_the_square(reference_file, name):
    assert read_truth(reference_file(f"lab_files/annotations/{name}"), (2048, 2048)).equals(SQUARE)


def test_the_laboratorys_two_class_mask_says_how_to_map_it(reference_file, tmp_path):
    path = tmp_path / "a.png"
    shutil.copyfile(reference_file("lab_files/annotations/two_class_mask.png"), path)
    with pytest.raises(NodeScoutError, match=r"'1' or '#c80000', '2' or '#96c896' a line in .*classes.csv"):
        read_truth(path, (2048, 2048))
    (tmp_path / "classes.csv").write_text("1,tumor\n2,ignore")
    assert read_truth(path, (2048, 2048)).equals(SQUARE)


def test_halos_shapes_and_holes_in_each_layer(tmp_path):
    negative = 'NegativeROA="1"'
    path = halo(
        tmp_path / "a.annotations",
        Tumor=[
            ("Rectangle", [(0, 0), (100, 100)]),
            ("Polygon", square(80, 80, 10), negative),
            ("Ellipse", [(200, 0), (400, 100)]),
            ("Ruler", [(0, 500), (500, 500)]),
            ("Pin", [(5, 5)]),
        ],
        Exclusion=[("Polygon", square(10, 10, 40)), ("Polygon", square(20, 20, 20), negative)],
        Layer_3=[("Polygon", square(0, 0, 900)), ("Polygon", square(60, 0, 10), negative)],
    )
    with pytest.raises(NodeScoutError, match="unknown groups or classes: 'Layer 3'"):
        read_truth(path)
    (tmp_path / "classes.csv").write_text("Layer 3,ignore")
    assert read_truth(path).area == pytest.approx(100**2 - 10**2 - (40**2 - 20**2) + np.pi * 5000, abs=10)


def test_a_lone_unnamed_halo_layer_is_tumor_unless_it_is_mapped(tmp_path):
    path = halo(tmp_path / "a.xml", Layer_1=[("Polygon", square(400, 400, 600))], Layer_2=[])
    assert read_truth(path).equals(SQUARE)
    (tmp_path / "classes.csv").write_text("Layer 1,ignore")
    assert read_truth(path).is_empty


def test_classes_are_mapped_in_any_letter_case_or_form_of_accents(tmp_path):
    path = halo(tmp_path / "a.xml", Métastase=[("Polygon", square(400, 400, 600))])
    (tmp_path / "Classes.CSV").write_text("ME\u0301TASTASE,tumor", encoding="utf-8")
    assert read_truth(path).equals(SQUARE)


def test_only_what_release_0_1_could_misread_loses_its_cached_patches(tmp_path):
    for name in "a.png", "a.tif":
        for mode in "L", "P", "RGB":
            Image.new(mode, (8, 8)).save(tmp_path / f"{mode}{name}")
    halo(tmp_path / "halo.xml", Tumor=[("Polygon", square(0, 0, 9))])
    (tmp_path / "asap.xml").write_text("<ASAP_Annotations/>")
    (tmp_path / "a.geojson").write_bytes(GEOJSON)
    for name, (around, first, second) in GREY_MASKS.items():
        values = np.full((32, 32), around, np.uint8)
        values[4:12, 4:12], values[20:28, 20:28] = first, second
        Image.fromarray(values).save(tmp_path / f"{name}.png")
        Image.fromarray(values).save(tmp_path / f"{name}.tif")
        smaller = Image.fromarray(values[::2, ::2])
        Image.fromarray(values).save(tmp_path / f"{name}_levels.tif", save_all=True, append_images=[smaller])
    annotations = sorted(tmp_path.iterdir())

    def cut_again(slide):
        slide.touch()
        inputs = {path: SlideRecord(slide, None, path).inputs() for path in annotations}
        return {path.name for path in inputs if sha256(path.read_bytes()).hexdigest() not in inputs[path]}

    on_any_slide = {"Pa.png", "Pa.tif", "RGBa.png", "RGBa.tif", "halo.xml"}
    on_any_slide |= {"apart.png", "apart.tif", "white.png", "white.tif", "white_levels.tif"}
    assert cut_again(tmp_path / "a.svs") == on_any_slide
    assert cut_again(tmp_path / "a.scn") == on_any_slide | {"a.geojson"}
    for omit, more in ((), set()), (range(4), {"a.geojson"}):
        slide = write_pyramid(tmp_path / "a.tif", texture(256, 256), downsamples=(1,), tile=64, omit=omit)
        assert cut_again(slide) == on_any_slide | more


def test_what_is_not_understood_is_never_read_as_empty(tmp_path):
    open_line = halo(tmp_path / "a.xml", Tumor=[("Polygon", square(0, 0, 9), 'HasEndcaps="1"')])
    (tmp_path / "c.xml").write_text(open_line.read_text().replace("<V ", "<P ").replace("HasEndcaps", "Open"))
    for path, cause in [
        (open_line, "with a dot or a line"),
        (halo(tmp_path / "b.xml", Tumor=[("Star", square(0, 0, 9))]), "unknown type 'Star'"),
        (tmp_path / "c.xml", "neither ASAP's"),
    ]:
        with pytest.raises(NodeScoutError, match=cause):
            read_truth(path)


def test_every_form_of_export_is_found_in_a_folder_and_read(tmp_path):
    for name in "a.geojson.gz", "B.ome.tif.JSON.GZ":
        (tmp_path / name).write_bytes(gzip.compress(GEOJSON))
    for name in "c.json", "d.geojson.gz", "e.czi - Scene #1.geojson":  # a browser has unpacked d
        (tmp_path / name).write_bytes(GEOJSON)
    with zipfile.ZipFile(tmp_path / "f.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("f.geojson", GEOJSON)
        archive.writestr("__MACOSX/._f.geojson", "")
    halo(tmp_path / "g.annotations", Tumor=[("Polygon", square(400, 400, 600))])
    for name in "a.json", "a.qpdata", "h.qpdata", "manifest.json", "slides.zip":
        (tmp_path / name).write_text('{"scanner": 2}')
    found = find_truths(tmp_path)
    with pytest.raises(NodeScoutError, match="no kind of annotation"):
        read_truth(found.pop("h"))
    assert sorted(found) == list("abcdefg")
    assert all(read_truth(path).equals(SQUARE) for path in found.values())


def test_a_compressed_file_that_is_cut_short_or_too_large_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "a.geojson.gz"
    path.write_bytes(gzip.compress(GEOJSON)[:-9])
    with pytest.raises(NodeScoutError, match="cannot be unpacked"):
        read_truth(path)
    monkeypatch.setattr(shapes, "MAX_BYTES", 10**6)
    path.write_bytes(gzip.compress(b" " * (10**6 + 1)))
    with pytest.raises(NodeScoutError, match="limit of 1 MB"):
        read_truth(path)
