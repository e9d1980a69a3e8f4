"""Tissue that a model cannot read is mapped with its cause, and is never called negative."""

import cv2
import numpy as np
import pytest
from support import drawn_node, write_pyramid

from benchmarks.degradations import DEGRADATIONS, faded
from benchmarks.quality import FIELD, NEGATIVE, degraded_fields, lesions, outcome
from nodescout import DetectionSettings, GridSampler, detect, load_model, open_slide
from nodescout.core.geometry import Grid
from nodescout.detection.detector import Detector
from nodescout.findings.cut_lesions import mark_cut_lesions
from nodescout.findings.lesions import find_lesions
from nodescout.quality.hiding import hiding_causes
from nodescout.quality.quality_map import QualityMap
from recipes.real_slides import ReferenceData

GRID = Grid(1600, 1600, 0.972)  # 200 cells of 7.776 um a side
NO_LESIONS = DetectionSettings(threshold=0.999999)  # whatever a model makes of a drawing


def examined(pixels, tmp_path, settings=NO_LESIONS):
    with open_slide(write_pyramid(tmp_path / "a.tif", pixels, 0.972, (1, 4))) as slide:
        return detect(slide, settings=settings)


def with_square(pixels, fault, step, side_px=320):
    """Degraded in a square whose corner is at cell (12, 12)."""
    square, changed = np.s_[96 : 96 + side_px, 96 : 96 + side_px], pixels.copy()
    changed[square] = DEGRADATIONS[fault](pixels, step)[square]
    return changed


@pytest.mark.parametrize(
    ("fault", "step", "cause"),
    [
        ("gaussian blur", 3, "out_of_focus"),
        ("disc blur", 8, "out_of_focus"),
        ("slanted motion blur", 25, "out_of_focus"),
        ("fading", 0.12, "faded"),
        ("haematoxylin fading", 0.05, "faded"),
        ("violet dye", 0.75, "inked"),
        ("red dye", 0.75, "inked"),
        ("red paint", 0.8, "inked"),
        ("green dye", 0.5, "inked"),
    ],
)
def test_a_fault_is_mapped_where_it_lies_and_withholds_negative(tmp_path, fault, step, cause):
    result = examined(with_square(drawn_node(), fault, step), tmp_path)
    assert result.status == "partial" and result.grade != "negative"
    assert [area.cause for area in result.record.unread if area.could_hide_deposit] == [cause]
    unread = result.quality.cells(cause)
    assert unread[18:46, 18:46].mean() > 0.95
    assert np.argwhere(unread).mean(axis=0) == pytest.approx([32, 32], abs=3)


def test_a_nearly_invisible_patch_is_not_taken_for_a_hole_where_the_glass_is_clean(tmp_path):
    pixels, square = drawn_node(), np.s_[96:416, 96:416]
    pixels[square] = faded(pixels[square].astype(np.float32), 0.02).round()
    glass = np.random.default_rng(0).normal(245, 0.7, (512, 384, 3)).round().astype(np.uint8)
    result = examined(np.hstack([drawn_node()[:, :64], glass, pixels]), tmp_path)
    assert [area.cause for area in result.record.unread if area.could_hide_deposit] == ["faded"]


def test_sparse_cells_that_have_lost_their_haematoxylin_are_not_taken_for_stroma(tmp_path):
    pixels, rng, cells = drawn_node(), np.random.default_rng(0), np.zeros((320, 320), np.float32)
    for centre in np.argwhere(np.ones((16, 16))) * 22:
        cv2.circle(cells, (centre + rng.integers(-5, 6, 2)).tolist(), 6, 1, -1)
    eosin = 0.04 + 0.15 * cv2.GaussianBlur(cells, (0, 0), 2)
    pixels[96:416, 96:416] = 245 * np.exp(-eosin[..., None] * (0.28, 1, 0.5))
    result = examined(pixels, tmp_path)
    assert [area.cause for area in result.record.unread if area.could_hide_deposit] == ["faded"]


def test_sound_tissue_and_a_narrow_blur_keep_the_grade(tmp_path):
    sound = examined(drawn_node(), tmp_path)
    assert (sound.status, sound.record.unread, sound.record.examined_fraction) == ("ok", (), 1)
    narrow = drawn_node()
    narrow[:, 160:336] = DEGRADATIONS["gaussian blur"](narrow, 6)[:, 160:336]
    result = examined(narrow, tmp_path)
    assert (result.status, result.grade) == ("ok", sound.grade)
    assert [(area.cause, area.could_hide_deposit) for area in result.record.unread] == [
        ("out_of_focus", False)
    ]


def test_blur_is_found_without_a_scout(tmp_path):
    settings = DetectionSettings(sampler=GridSampler(120))
    result = examined(with_square(drawn_node(), "gaussian blur", 4), tmp_path, settings)
    assert result.status == "partial" and result.quality.cells("out_of_focus")[18:46, 18:46].all()


@pytest.mark.parametrize("pen", ["violet", "red"])
def test_a_pen_mark_on_glass_is_neither_tissue_nor_unread(tmp_path, pen):
    pixels = np.pad(drawn_node(), ((0, 0), (0, 1024), (0, 0)), constant_values=245)
    pixels[:, 960:1280] = DEGRADATIONS[f"{pen} dye"](pixels[:, 960:1280], 1)
    result = examined(pixels, tmp_path)
    assert (result.status, result.record.unread) == ("ok", ())
    assert result.record.tissue_mm2 == pytest.approx((512 * 0.000972) ** 2, rel=0.03)


@pytest.mark.parametrize(("width_um", "hides"), [(150, False), (230, True)])
def test_only_a_patch_as_wide_as_a_deposit_could_hide_one(width_um, hides):
    stripe = np.zeros(GRID.shape, bool)
    stripe[:, 50 : 50 + round(width_um / GRID.cell_um)] = True
    quality = QualityMap.of(np.ones(GRID.shape, bool), {"inked": stripe})
    assert hiding_causes(quality, GRID) == ({"inked"} if hides else set())


def test_lesions_at_the_edge_of_the_scan_or_of_unread_tissue_are_at_least_their_size():
    heatmap, unread = np.zeros(GRID.shape, np.float32), np.zeros(GRID.shape, bool)
    for centre, radius in ((5, 100), 25), ((100, 40), 20), ((120, 150), 15):
        cv2.circle(heatmap, centre, radius, 0.95, -1)
    unread[30:50, 121:160] = True
    unread[130:133, 100:103] = True  # in a corner of the last lesion's box, and 90 um from the lesion
    marked = mark_cut_lesions(find_lesions(heatmap, GRID), unread, GRID)
    assert [lesion.at_least for lesion in marked] == [True, True, False]


def test_real_lesions_are_never_negative_under_a_fault(reference_data, tmp_path):
    detector = Detector(load_model(), DetectionSettings())
    fields = dict(lesions(ReferenceData([reference_data])))
    steps = {"gaussian blur": (2, 6), "fading": (0.1,), "violet dye": (1,), "red paint": (0.8,)}
    for name in "the real focus", "10072":
        for fault, own_steps in steps.items():
            for step in own_steps:
                for pixels in degraded_fields(fields[name], DEGRADATIONS[fault], step).values():
                    told, cause = outcome(detector, pixels, tmp_path / "a.tif")
                    assert told != NEGATIVE and cause, (name, fault, step)


def test_real_regions_are_read_whole(reference_data):
    paths = [
        *sorted(reference_data.glob("regions_40x/c*.jpg")),
        *sorted(reference_data.glob("regions_10x/*0.jpg")),
    ]
    assert len(paths) >= 7
    for path in paths:
        with open_slide(path, 0.243 if "40x" in path.parent.name else FIELD.mpp) as slide:
            assert detect(slide).record.unread == (), path.name
