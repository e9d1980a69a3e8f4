import cv2
import numpy as np
import pytest
from PIL import Image
from scouts import Redness, random_gated_scout
from support import texture

from nodescout import DetectionSettings, EngineChoice, detect, load_model, open_slide
from nodescout.engines.checked import CheckedEngine, CheckerRule, open_checker, places_to_check
from nodescout.engines.dense import TILE_STEPS
from nodescout.engines.tiles import side_px
from nodescout.quality.checks import QualityChecks
from nodescout.training.checker import with_checker

RULE = CheckerRule(suspicious=0, sure=5, neutral=1, weight=0.5, max_change=4)


@pytest.fixture(scope="module")
def scout():
    return with_checker(random_gated_scout(), Redness(), RULE)


class Drawn:
    """Stands in for a scout's engine, with a map that is given."""

    name, hardware, batch_size = "drawn", "CPU", 1

    def __init__(self, answers):
        self.answers = answers

    def __call__(self, batch):
        return self.answers.ravel().copy()


def bump(row, column, height):
    rows, columns = np.indices((TILE_STEPS, TILE_STEPS))
    return (height + 4) * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 18, dtype=np.float32)


@pytest.mark.parametrize(
    ("height", "red", "change"),
    [(2, 68, -3.5), (2, 158, 1), (2, 255, 4), (2, 0, -4), (-1, 68, 0), (9, 68, 0)],
    ids=["overruled", "confirmed", "capped above", "capped below", "not suspicious", "sure"],
)
def test_a_spot_moves_by_what_the_checker_says_of_its_own_pixels(scout, height, red, change):
    tile = np.full((1, 1, side_px(TILE_STEPS), side_px(TILE_STEPS), 3), 138, np.uint8)
    tile[..., 1] = np.random.default_rng(0).integers(256, size=tile.shape[:-1])  # so that it is sharp
    tile[..., 40 + 16 * 7 : 56 + 16 * 7, 40 + 16 * 20 : 56 + 16 * 20, 0] = red  # the step at (7, 20)
    answers = bump(7, 20, height) + bump(24, 6, 2) - 4
    found = CheckedEngine(Drawn(answers), scout, TILE_STEPS)(tile).reshape(answers.shape)
    assert (found - answers)[7, 20] == pytest.approx(change, abs=0.02)
    np.testing.assert_allclose(found[16:], answers[16:], atol=0.02)  # the checker is neutral on that spot


@pytest.mark.parametrize("seed", range(10))
def test_places_are_apart_and_near_every_wanted_step(seed):
    rng = np.random.default_rng(seed)
    smooth, wanted = rng.normal(size=(32, 32)), rng.random((32, 32)) < rng.choice([0.01, 0.1, 1])
    places = np.array(list(places_to_check(smooth, wanted)))
    assert wanted[tuple(places.T)].all()
    assert smooth[tuple(places[0])] == smooth[wanted].max()
    assert np.abs(np.argwhere(wanted)[:, None] - places).max(axis=2).min(axis=1).max() <= 3
    assert np.count_nonzero(np.abs(places[:, None] - places).max(axis=2) <= 3) == len(places)


def test_a_saved_checker_scores_as_its_network_did(scout, tmp_path):
    scout.save(tmp_path / "a.nodescout")
    model, views = load_model(tmp_path / "a.nodescout"), texture(96, 96)[None, None]
    assert CheckerRule.of(model) == RULE
    assert open_checker(model)(views) == pytest.approx(
        (views[0, 0, 40:56, 40:56, 0].mean() - 128) / 10, abs=0.02
    )


@pytest.mark.parametrize("engine", ["openvino", "torch"])
def test_detection_asks_the_checker_unless_told_not_to(tmp_path, engine):
    always_no = CheckerRule(suspicious=-99, sure=99, neutral=99, weight=1, max_change=99)
    model = with_checker(random_gated_scout(), Redness(), always_no)
    grain = np.random.default_rng(0).integers(0, 40, (192, 192, 1), np.uint8)
    Image.fromarray(np.maximum(texture(192, 192), 40) - grain).save(tmp_path / "a.png")
    settings = (
        DetectionSettings(checker=each, engine=EngineChoice(engine), quality=QualityChecks(stain=False))
        for each in (True, False)
    )
    with open_slide(tmp_path / "a.png", 0.972) as slide:
        checked, alone = (detect(slide, model, settings=each) for each in settings)
    assert np.nanmean(checked.samples.scout - alone.samples.scout) < -50
    assert checked.record.provenance.scan_key != alone.record.provenance.scan_key


@pytest.mark.parametrize(
    "kernel", [np.ones((1, 5)), np.diag([1, 4, 6, 4, 1]), np.ones((4, 4))], ids=["motion", "slanted", "disc"]
)
def test_a_checker_never_lowers_a_blurred_spot(kernel):
    sharp = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8), (0, 0), 0.8)
    blurred = cv2.filter2D(sharp, -1, kernel / kernel.sum())
    views = np.stack([sharp, blurred, blurred])[:, None]
    assert RULE.changes(np.array([-1.0, -1.0, 3.0]), views).tolist() == [-1, 0, 1]
