from collections import Counter

import numpy as np
import pytest
from PIL import Image
from scouts import random_scout
from support import texture, write_pyramid

from nodescout import (
    EngineChoice,
    open_slide,
)
from nodescout.engines.dense import TILE_STEPS, DenseScanner, inspect_tissue, tile_corners
from nodescout.models.saved import Model
from nodescout.models.weights import weight_files
from nodescout.quality.inspection import Inspection


@pytest.mark.parametrize(("engine", "mpp"), [("openvino", 0.972), ("torch", 0.486)])
def test_the_dense_map_equals_patch_by_patch_scores_across_tile_borders(tmp_path, engine, mpp):
    spec, network = random_scout()
    model, scale = Model(spec, {"patch": weight_files(network.state_dict())}), round(0.972 / mpp)
    Image.fromarray(texture(600 * scale, 700 * scale)).save(tmp_path / "a.png", compress_level=0)
    slide, choice = open_slide(tmp_path / "a.png", mpp), EngineChoice(engine)
    dense = DenseScanner(model, choice)(slide, np.ones(slide.grid.shape, bool))
    rows, columns = np.meshgrid([0, 5, 31, 32, 33, 36], [0, 30, 31, 32, 42])
    points = (np.stack([columns.ravel(), rows.ravel()], axis=1) * 16 + 8) * scale
    singly = choice.open(model)(slide.read_views(points, spec.views))
    assert singly.std() > 0.01
    np.testing.assert_allclose(dense[rows, columns].ravel(), singly, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_tiles_cover_every_wanted_step(seed):
    rng = np.random.default_rng(seed)
    wanted = rng.random(rng.integers(1, 200, 2)) < rng.choice([0.001, 0.01, 0.5])
    for row, column in tile_corners(wanted):
        wanted[row : row + TILE_STEPS, column : column + TILE_STEPS] = False
    assert not wanted.any()


def test_a_pass_down_the_slide_decodes_each_tile_once_and_keeps_few(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # a thread that lags far behind may decode a tile again
    with open_slide(write_pyramid(tmp_path / "a.tif", texture(6144, 512), 0.972)) as slide:
        cache, decoded = slide.source.tiles, Counter()
        cache.clear()
        cache.decode = lambda key: decoded.update([key]) or slide.source.decode(key)
        inspect_tissue(slide, np.ones(slide.grid.shape, bool), Inspection())
        assert len(decoded) == 48 and set(decoded.values()) == {1}
        assert len(cache.entries) <= 12
