"""The starter's recipe, and the split of the real slides."""

import subprocess
import sys
from itertools import combinations

import h5py
import numpy as np
import shapely
from PIL import Image
from support import CHECKOUT, texture

from benchmarks.grafted_slides import HOSTS
from nodescout import load_model
from nodescout.annotations.truth import read_truth
from recipes.real_slides import FOCUS, LABELS, PARTS, TRAIN, UNLABELLED


def test_the_recipe_trains_on_patchcamelyons_own_files(tmp_path):
    labels = np.uint8([0, 1, 1, 0, 1, 0]).reshape(-1, 1, 1, 1)
    for number, split in enumerate(("train", "valid")):
        images = np.stack([texture(96, 96, 10 * number + seed) for seed in range(6)])
        for key, content in ("x", images), ("y", labels):
            with h5py.File(tmp_path / f"camelyonpatch_level_2_split_{split}_{key}.h5", "w") as file:
                file[key] = content
    quick = "trainer.max_epochs=1", "trainer.check_val_every_n_epoch=1", "loader.batch_size=2", "int8=false"
    recipe = sys.executable, CHECKOUT / "recipes/starter.py", tmp_path, tmp_path / "work"
    subprocess.run([*recipe, *quick], check=True)

    np.testing.assert_array_equal(Image.open(tmp_path / "work/tiles/valid/tumor/000004.png"), images[4])
    spec = load_model(tmp_path / "work/scout.nodescout").spec
    assert (spec.starter, len(spec.trained_on), spec.validation["patches"]) == (True, 6, 6)


def test_no_tissue_has_two_uses():
    for one, other in combinations([*PARTS, *HOSTS.values()], 2):
        if one.slide == other.slide and one.use != other.use:
            assert not (shapely.box(*one.edges_px) & shapely.box(*other.edges_px)).area, (one, other)
    assert FOCUS not in {part.slide for part in PARTS}


def test_no_outline_reaches_into_a_part_that_is_trained_on_as_benign():
    checked = 0
    for path in LABELS.glob("*.geojson"):
        tumor = read_truth(path)
        for part in PARTS:
            if part.slide.endswith(f"{path.stem}.tif") and part.use == TRAIN and part.tissue != UNLABELLED:
                assert tumor.intersects(shapely.box(*part.edges_px)) != part.is_benign, part
                checked += 1
    assert checked
