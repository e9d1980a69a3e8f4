import shutil
import zipfile
from unittest import mock

import numpy as np
import pytest
import shapely
from PIL import Image
from support import square, texture, write_outlines

from nodescout import NodeScoutError, SlideList, TileFolder, View
from nodescout.core.geometry import Grid
from nodescout.data.sources.camelyon import Camelyon16, Camelyon17
from nodescout.data.sources.demo import Demo
from nodescout.data.sources.tile_folder import without_leaks
from nodescout.findings.lesions import find_lesions
from nodescout.results.outline_files import write_outline_files
from nodescout.slides.viewer_images import images_at_bounds


def touch(root, *names):
    """Files that differ from each other. Listing a data set opens none of them."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name.rsplit("/")[-1].lower())


def listed(folder, text):
    (folder / "list.csv").write_text(text)
    return SlideList(folder / "list.csv").records()


def truth_of(record, bounds_px=(0, 0)):
    return record.truth(
        mock.Mock(grid=Grid(320, 320, 1.0), viewer_images=images_at_bounds((320, 320), bounds_px))
    )


def facts(source):
    return {
        r.name.lower(): (r.split, r.has_tumor, bool(r.annotation), r.exhaustive) for r in source.records()
    }


NORMAL, TUMOR, TEST = (1, 2, 3, 86), (1, 2, 10), (1, 3, 49)


def todays_camelyon16(root):
    names = [
        f"{kind}_{n:03}"
        for kind, some in (("normal", NORMAL), ("tumor", TUMOR), ("test", TEST))
        for n in some
    ]
    touch(root, *(f"images/{name}.tif" for name in names), *(f"masks/{name}_mask.tif" for name in names))
    touch(root, *(f"annotations/tumor_{n:03}.xml" for n in TUMOR), "annotations/test_001.xml")
    (root / "evaluation").mkdir()
    (root / "evaluation/reference.csv").write_text(
        "image,type,class\ntest_001.tif,tumor,macro\ntest_003.tif,normal,negative\n"
    )
    return root


def test_both_camelyon16_layouts_give_the_same_slides_with_the_errata(tmp_path):
    old = tmp_path / "old"
    touch(
        old,
        *(f"training/normal/Normal_{n:03}.tif" for n in NORMAL),
        *(f"testing/images/Test_{n:03}.tif" for n in TEST),
    )
    touch(old, *(f"training/tumor/Tumor_{n:03}.tif" for n in TUMOR))
    (old / "testing/reference.csv").write_text("Test_001,Tumor,IDC,Macro\nTest_003,Normal,DCIS,None\n")
    for folder, names in ("training", [f"Tumor_{n:03}" for n in TUMOR]), ("testing", ["Test_001"]):
        with zipfile.ZipFile(old / folder / "lesion_annotations.zip", "w") as archive:
            for name in names:
                archive.writestr(f"{name}.xml", name)

    found = facts(Camelyon16(todays_camelyon16(tmp_path / "new"), tmp_path / "cache"))
    assert found == facts(Camelyon16(old, tmp_path / "cache"))
    assert not found.keys() & {"normal_086", "test_049"}
    assert found["tumor_010"][1:] == (True, True, False)
    assert found["normal_001"][1:] == (False, False, True)
    assert (found["test_001"], found["test_003"]) == (
        ("test", True, True, True),
        ("test", False, False, True),
    )
    assert sorted(name[:5] for name, fact in found.items() if fact[0] == "valid") == ["norma", "tumor"]


def test_a_tumor_slide_without_outlines_is_never_taken_as_normal(tmp_path):
    touch(tmp_path, "images/tumor_001.tif", "case.tif")
    with pytest.raises(NodeScoutError, match=r"tumor_001\.tif holds tumour but has no annotation"):
        Camelyon16(tmp_path, tmp_path / "cache").records()
    for text in "slide,annotation\nimages/tumor_001.tif,\n", "slide,drawn\ncase.tif,case.xml\n":
        (tmp_path / "list.csv").write_text(text)
        with pytest.raises(NodeScoutError, match=r"line 2: .* has no annotation and no label"):
            SlideList(tmp_path / "list.csv").records()
    (tmp_path / "list.csv").write_text("slide,label\ncase.tif,Tumour\n")
    assert not SlideList(tmp_path / "list.csv").records()[0].is_outlined


def test_camelyon17_is_split_by_patient_and_can_leave_a_centre_out(tmp_path):
    root, rows = tmp_path / "17", ["patient,stage"]
    for patient in range(0, 100, 5):
        rows.append(f"patient_{patient:03}.zip,pN1")
        for node, grade in enumerate(["macro", "negative", "itc", "negative", "negative"]):
            touch(root, f"images/patient_{patient:03}_node_{node}.tif")
            rows.append(f"patient_{patient:03}_node_{node}.tif,{grade}")
        touch(root, f"annotations/patient_{patient:03}_node_0.xml")
    touch(root, "images/patient_100_node_0.tif")
    (root / "stages.csv").write_text("\n".join(rows))

    records = Camelyon17(root, tmp_path / "cache", test_centre=2).records()
    splits = {(record.patient, record.split) for record in records}
    assert (len(records), len(splits)) == (100, 20)
    assert sorted(patient[-2:] for patient, split in splits if split == "test") == ["40", "45", "50", "55"]
    assert sum(split == "valid" for _, split in splits) == 3
    assert {record.grade: record.is_outlined for record in records} == {
        "macro": True,
        "negative": True,
        "itc": False,
    }
    both = Camelyon17(root, tmp_path / "cache", camelyon16=todays_camelyon16(tmp_path / "16")).records()
    assert len(both) == 108


@pytest.mark.parametrize(
    "text",
    [
        "slide,annotation,split,mpp\na.tif,a.xml,train,0.25\nb.tif,,valid,0.5\n",
        "\ufeffMy slides\r\n\r\nMPP; Split ;Slide;Annotation\r\n"
        "0,25;Training;a.tif;a.xml\r\n;;;\r\n0,5;VAL;b.tif;\r\n",
    ],
)
def test_a_slide_list_reads_the_same_however_it_was_saved(tmp_path, text):
    touch(tmp_path, "a.tif", "a.xml", "b.tif")
    (tmp_path / "list.csv").write_text(text, encoding="utf-8")
    records = SlideList(tmp_path / "list.csv").records()
    assert [(r.path, r.annotation, r.split, r.mpp) for r in records] == [
        (tmp_path / "a.tif", tmp_path / "a.xml", "train", 0.25),
        (tmp_path / "b.tif", None, "valid", 0.5),
    ]


def test_a_slide_or_patient_in_two_splits_is_refused(tmp_path):
    touch(tmp_path, "a.tif", "b.tif", "patient_001_node_0.tif", "patient_001_node_1.tif")
    shutil.copy(tmp_path / "a.tif", tmp_path / "copy.tif")
    for rows, cause in (
        ("a.tif,,train\nnormal,copy.tif,,valid", "same slide"),
        ("a.tif,P1,train\nnormal,b.tif,p1,test", "in both"),
        ("patient_001_node_0.tif,,train\nnormal,patient_001_node_1.tif,,test", "patient_001 is in both"),
    ):
        (tmp_path / "list.csv").write_text(f"label,slide,patient,split\nnormal,{rows}\n")
        with pytest.raises(NodeScoutError, match=rf"list.csv, line \d: .*{cause}"):
            SlideList(tmp_path / "list.csv").records()


def test_an_annotation_that_contradicts_its_label_is_refused(tmp_path):
    touch(tmp_path, "a.tif", "tumor_1.tif")
    write_outlines(tmp_path / "a.xml", ("Tumor", square(0, 0, 50)))
    write_outlines(tmp_path / "empty.xml")
    labelled, named = listed(tmp_path, "slide,annotation,label\na.tif,a.xml,normal\ntumor_1.tif,empty.xml,")
    with pytest.raises(NodeScoutError, match="marks tumour, but its slide's label is normal"):
        truth_of(labelled)
    with pytest.raises(NodeScoutError, match="marks no tumour, but its slide's label is tumour"):
        truth_of(named)


@pytest.mark.parametrize(
    "text",
    [
        "slide,annotation\na.tif,a.xml\nforgotten.tif,",
        "slide,annotation,label\na.tif,a.xml,\nb.tif,,\nc.tif,,normal",
    ],
)
def test_an_empty_cell_is_not_normal_where_it_looks_like_a_slip(tmp_path, text):
    touch(tmp_path, "a.tif", "a.xml", "b.tif", "c.tif", "forgotten.tif", "forgotten.geojson")
    with pytest.raises(NodeScoutError, match=r"line 3: .* has no annotation and no label"):
        listed(tmp_path, text)


def test_listed_files_are_found_without_their_ending_or_case(tmp_path):
    touch(tmp_path, "scans/Case.1.SVS", "scans/case.1.geojson", "b.tif", "b.ndpi")
    (record,) = listed(tmp_path, "scans\\case.1;scans/CASE.1")
    assert (record.path.name, record.annotation.name) == ("Case.1.SVS", "case.1.geojson")
    for name, cause in [
        ("b", "b may be b.ndpi or b.tif"),
        *((name, ".* is not a file") for name in ("c", "~nobody-at-all/c", "c" * 300)),
    ]:
        with pytest.raises(NodeScoutError, match=f"line 2: {cause}"):
            listed(tmp_path, f"slide,label\n{name},normal")


def test_a_title_is_not_taken_for_a_slide(tmp_path):
    touch(tmp_path, "a.tif", "a.xml")
    with pytest.raises(NodeScoutError, match="line 1: 'My slides' is no slide"):
        listed(tmp_path, "My slides\na.tif,a.xml")


@pytest.mark.parametrize("name", ["lesions.geojson", "lesions.xml"])
def test_a_results_outlines_come_back_as_an_annotation(tmp_path, name):
    touch(tmp_path, "a.mrxs")
    probability, grid = np.zeros((40, 40)), Grid(320, 320, 1.0)
    probability[20:30, 25:28] = 0.9
    (tmp_path / "out/a").mkdir(parents=True)
    write_outline_files(
        tmp_path / "out/a", find_lesions(probability, grid), images_at_bounds((320, 320), (100, 30))
    )
    (record,) = listed(tmp_path, f"slide,annotation\na.mrxs,out/a/{name}")
    assert truth_of(record, (100, 30)).equals(shapely.box(200, 160, 224, 240))

    before = record.inputs()
    (tmp_path / "out/classes.csv").write_text("Tumor,ignore")
    assert truth_of(record, (100, 30)).is_empty
    assert record.inputs() != before


@pytest.mark.parametrize(
    ("above", "counts"), [([""], {"train": 8, "valid": 2}), (["Train", "val", "test"], None)]
)
def test_tile_folders_with_and_without_splits(tmp_path, above, counts):
    for number, (split, kind, index) in enumerate(
        (s, k, i) for s in above for k in ("Normal", "tumor") for i in range(5)
    ):
        (tmp_path / split / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(texture(48, 48, number)).save(tmp_path / split / kind / f"{index}.png")
    groups = TileFolder(tmp_path, 1.0).groups([View(1.0, 32)])
    sizes = {
        split: sum(len(g.paths) for g in groups if g.split == split) for split in {g.split for g in groups}
    }
    assert sizes == (counts or {"train": 10, "valid": 10, "test": 10})
    for group in groups:
        patch, path = next(group.patches(lambda patch: patch)), group.paths[0]
        assert patch.label == (path.parent.name == "tumor")
        np.testing.assert_array_equal(patch.pixels[0], np.asarray(Image.open(path))[8:40, 8:40])
    with pytest.raises(NodeScoutError, match="48 x 48 px, but the model's views span 64 px"):
        next(TileFolder(tmp_path, 1.0).groups([View(2.0, 32)])[0].patches(id))


def test_the_demo_never_draws_over_a_users_slide(tmp_path):
    touch(tmp_path, "train/demo_000.tif")
    with pytest.raises(NodeScoutError, match="other files than demo slides"):
        Demo(tmp_path, 1, 0, 0).records()
    assert (tmp_path / "train/demo_000.tif").read_text() == "demo_000.tif"


def test_a_slide_list_applies_camelyon16s_errata_unless_it_says_otherwise(tmp_path):
    touch(tmp_path, "Tumor_010.tif", "tumor_015.tif", "tumor_011.tif", "a.xml")
    rows = "Tumor_010.tif,a.xml,", "tumor_015.tif,a.xml,yes", "tumor_011.tif,a.xml,"
    (tmp_path / "list.csv").write_text("\n".join(["slide,annotation,exhaustive", *rows]))
    assert [record.exhaustive for record in SlideList(tmp_path / "list.csv").records()] == [False, True, True]


def test_a_tile_that_another_split_holds_is_not_trained_on(tmp_path):
    for name, content in ("train/tumor/a", b"a"), ("train/tumor/b", b"twin"), ("valid/tumor/c", b"twin"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.png").write_bytes(content)
    assert [
        path.stem for group in without_leaks(TileFolder(tmp_path, 1.0).groups([])) for path in group.paths
    ] == ["a", "c"]
