import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scouts import random_gated_scout
from support import texture

from nodescout import EngineChoice, open_slide
from nodescout.engines.dense import TILE_STEPS, DenseScanner
from nodescout.engines.gated import WINDOW_STEPS, gate_level, windows_over
from nodescout.models.saved import GATE, PATCH


@pytest.mark.parametrize(
    ("engine", "passed_share"), [("openvino", 0.002), ("openvino", 0.5), ("torch", 0.02)]
)
def test_the_scout_answers_around_the_gates_doubts_and_the_gate_elsewhere(tmp_path, engine, passed_share):
    model, choice = random_gated_scout(), EngineChoice(engine)
    Image.fromarray(texture(512, 512)).save(tmp_path / "a.png", compress_level=0)
    slide = open_slide(tmp_path / "a.png", 0.972)
    points = np.indices((32, 32)).reshape(2, -1).T[:, ::-1] * 16 + 8
    views = slide.read_views(points, model.spec.views)
    by_gate, by_scout = (choice.open(model, name)(views).reshape(32, 32) for name in (GATE, PATCH))
    smooth = ndimage.gaussian_filter(by_gate, 1, mode="nearest")
    level = float(np.quantile(smooth, 1 - passed_share))
    in_doubt = ndimage.maximum_filter(smooth, 5) >= level

    found = DenseScanner(model, choice, level)(slide, np.ones(slide.grid.shape, bool))
    assert np.abs(by_gate - by_scout)[in_doubt].max() > 0.02
    np.testing.assert_allclose(found, np.where(in_doubt, by_scout, by_gate), atol=2e-3)


@pytest.mark.parametrize("seed", range(20))
def test_windows_lie_within_the_tile_and_cover_every_wanted_step(seed):
    rng = np.random.default_rng(seed)
    wanted = rng.random((TILE_STEPS, TILE_STEPS)) < rng.choice([0.003, 0.03, 0.5])
    for row, column in list(windows_over(wanted)):
        window = wanted[row : row + WINDOW_STEPS, column : column + WINDOW_STEPS]
        assert window.shape == (WINDOW_STEPS, WINDOW_STEPS)
        assert window.any()
        window[:] = False
    assert not wanted.any()


def test_one_window_covers_a_small_cluster():
    wanted = np.zeros((TILE_STEPS, TILE_STEPS), bool)
    wanted[5, 17] = wanted[9, 12] = wanted[12, 19] = True
    assert list(windows_over(wanted)) == [(5, 12)]


def test_the_gate_keeps_well_below_any_threshold():
    model = random_gated_scout(level=-4.0)
    assert gate_level(model) == gate_level(model, threshold=0.9) == -4
    assert gate_level(model, threshold=0.1) == pytest.approx(math.log(1 / 9) - 2)
    assert gate_level(replace(model, spec=replace(model.spec, score_offset=2.5))) == -4.5
