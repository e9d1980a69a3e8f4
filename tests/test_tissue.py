import zipfile

import numpy as np
import pytest
from skimage.color import rgb2hsv
from support import PINK, texture

from nodescout import open_slide
from nodescout.slides.outlines import rasterize
from nodescout.slides.tissue import PaperTissue, StainedTissue
from nodescout.slides.truth import read_truth


def test_default_mask_on_the_real_tumor_001_overview(reference_data, tmp_path):
    overview = open_slide(reference_data / "camelyon16/tumor_001_level5.tif", 7.776).overview()
    zipfile.ZipFile(reference_data / "camelyon16/annotations.zip").extract("tumor_001.xml", tmp_path)
    tumor = rasterize(read_truth(tmp_path / "tumor_001.xml"), overview.shape[:2], 32)
    tissue = StainedTissue()(overview)

    assert tissue[tumor].mean() >= 0.99
    assert PaperTissue()(overview)[tumor].mean() == pytest.approx(0.67, abs=0.03)
    label_end = np.s_[:1400]  # two black crosses, a bubble and the coverslip's edge
    dark = overview[label_end].max(axis=2) < 150
    assert dark.sum() > 50_000
    assert not tissue[label_end][dark].any()
    assert tissue[label_end].mean() < 1e-4
    assert not tissue[6700:].any()  # the coverslip's other edge
    assert tissue[5400:].mean() < 1e-3  # bare glass
    assert tissue.mean() < 0.15


def test_paper_mask_is_the_papers_thresholds():
    image = texture(200, 200)
    _, saturation, value = np.moveaxis(rgb2hsv(image), 2, 0)
    assert (PaperTissue()(image) == ((saturation > 0.1) & (value > 0.2) & (value < 0.8))).mean() > 0.999


@pytest.mark.parametrize(
    ("colour", "kept"), [(PINK, 1), ((240, 220, 235), 1), ((244,) * 3, 0), ((0,) * 3, 0)]
)
@pytest.mark.parametrize("side", [3, 60])
def test_a_region_of_one_colour_is_all_tissue_or_all_glass(colour, kept, side):
    assert StainedTissue()(np.full((side, side, 3), colour, np.uint8)).mean() == kept


def test_small_holes_are_tissue_and_dust_is_not():
    image = np.full((200, 200, 3), 245, np.uint8)
    image[20:180, 20:150] = image[100:103, 180:183] = PINK
    image[30:45, 30:45] = image[80:150, 50:120] = 245
    tissue = StainedTissue()(image)
    assert (tissue[37, 37], tissue[115, 85], tissue[101, 181]) == (True, False, False)
