"""The starter's training loop, on a few drawn pictures."""

from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from nodescout.data.dense_labels import NORMAL, TUMOR, UNKNOWN
from nodescout.models.gate_network import GateNetwork
from nodescout.models.patch_network import build_network
from nodescout.training.model_configs import ScoutModel
from recipes.in_memory import mining, tissue
from recipes.in_memory.checker import CheckerNetwork, hard_batches, pull_back, train_checker
from recipes.in_memory.examples import Examples
from recipes.in_memory.gate import train_gate
from recipes.in_memory.learning import RecentExamples, Training, loss
from recipes.in_memory.polish import polish
from recipes.in_memory.tears import torn

DARK, PALE = 60, 220
SPOT = np.s_[200:232, 136:168]  # the one dark place on the benign picture


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    """Tumour is dark, and all else pale."""
    monkeypatch.setattr(mining, "CPU_BLOCK_PX", 256)
    for kind in tissue.MINED:
        monkeypatch.setitem(tissue.MINED, kind, (0.05, 1))
    with ZipFile(tmp_path / "train.zip", "w") as archive:
        for name, level in ("normal", PALE), ("tumor", DARK):
            Image.new("RGB", (96, 96), (level,) * 3).save(stream := BytesIO(), "JPEG")
            archive.writestr(f"{name}/0.jpg", stream.getvalue())
    benign, positive = np.full((2, 400, 320, 3), PALE, np.uint8)
    benign[SPOT], positive[:200] = DARK, DARK
    outlined = np.full((50, 40), UNKNOWN, np.uint8)
    outlined[:18] = TUMOR
    for name, pixels, mask in ("node-a", benign, np.zeros_like(outlined)), ("glands-b", positive, outlined):
        Image.fromarray(pixels).save(tmp_path / f"{name}.jpg")
        Image.fromarray(mask).save(tmp_path / f"{name}.png")
    return tissue.read_tissue(tmp_path)


class Darkness(nn.Module):
    """Stands in for a scout: how dark the central 32 px of each view are."""

    def forward(self, pixels):
        return -nn.functional.avg_pool2d(pixels[:, :, 32:-32, 32:-32, 1].float(), 32, 16)[:, 0]


def test_each_pool_holds_whole_views_of_its_own_tissue(drawn):
    for pool in drawn.pools:
        views = np.stack([drawn.view(point) for point in pool.points])
        assert views.shape[1:] == (96, 96, 3)
        assert {drawn.kinds[number] for number in pool.points[:, 0]} == {pool.kind}
        if pool.label == TUMOR:
            assert abs(views[:, 48, 48].astype(int) - DARK).max() < 5


def test_a_search_finds_the_one_false_alarm(drawn):
    pool = next(pool for pool in drawn.pools if pool.is_mined and pool.kind == "node")
    pool.points[:] = -1
    mining.Miner(drawn, "cpu")(Darkness())
    ((_, top, left),) = pool.points[pool.points[:, 0] >= 0]
    assert (top + 48, left + 48) == pytest.approx((216, 152), abs=8)


@pytest.mark.parametrize("with_unlabelled", [False, True])
def test_only_a_taught_scout_meets_unlabelled_examples(drawn, with_unlabelled):
    torch.manual_seed(0)
    pixels, labels = next(iter(Examples(drawn, 200, with_unlabelled)))
    assert (UNKNOWN in labels) == with_unlabelled
    centres = pixels[:, 0, 48, 48].mean(axis=1)
    assert np.median(centres[labels == TUMOR]) < np.median(centres[labels == NORMAL]) - 50


def test_polishing_teaches_a_scout_that_tumour_is_dark(drawn, tmp_path):
    torch.manual_seed(0)
    scout = build_network(ScoutModel(widths=[8] * 7).spec())
    training = Training(drawn, *tissue.read_tiles([tmp_path / "train.zip"]), "cpu", 0, 16)
    polish(scout, training, steps=80, searches=2)
    pale, dark = scout.eval()(torch.from_numpy(training.valid_tiles[:, None])).flatten().tolist()
    assert dark > pale + 0.5


def test_an_unlabelled_example_learns_from_the_teacher_alone():
    scores = torch.tensor([3.0, -3.0], requires_grad=True)
    loss(scores, torch.tensor([UNKNOWN, NORMAL]), taught=torch.tensor([3.0, -3.0])).backward()
    assert scores.grad.tolist() == pytest.approx([0, 1 / (1 + np.exp(3)) / 2], abs=1e-6)


def test_a_normal_label_overrules_the_teacher():
    scores, labels = torch.zeros(1), torch.tensor([NORMAL])
    assert loss(scores - 1, labels, torch.tensor([9.0])) == loss(scores - 1, labels, torch.tensor([-2.0]))


def test_recent_examples_keep_their_own_answers():
    recent = RecentExamples(batches=2)
    for level in 30, 0, 255:  # the first is pushed out, and no restaining changes the other two
        recent.add(torch.full((20, 1, 4, 4, 3), level, dtype=torch.uint8), torch.full((20,), level))
    pixels, answers = recent.draw()
    assert pixels[:, 0, 0, 0, 0].tolist() == answers.tolist()
    assert set(answers.tolist()) <= {0, 255}


def test_a_gate_learns_the_scouts_answers_on_squares(drawn):
    def scout(squares):
        return (Darkness()(torch.from_numpy(squares)).numpy().ravel() + 140) / 20

    torch.manual_seed(0)
    gate = GateNetwork(ScoutModel().spec())
    train_gate(gate, scout, drawn, steps=40)
    square = drawn.pictures[drawn.kinds.index("glands")][None, None, 96:304, :208].copy()
    answers = gate.eval()(torch.from_numpy(square)).detach().numpy().ravel()
    assert np.corrcoef(answers, scout(square))[0, 1] > 0.8


@pytest.mark.parametrize("seed", range(10))
def test_a_tear_shows_a_thin_strip_of_glass(seed):
    view = np.full((96, 96, 3), DARK, np.uint8)
    glass = torn(view, np.random.default_rng(seed))[..., 0] > 150
    assert 0.002 < glass.mean() < 0.25
    assert (view == DARK).all()


def test_a_checker_meets_fewer_of_the_examples_that_the_scout_settles(drawn):
    def tumor_share(score):
        torch.manual_seed(0)
        batches = hard_batches(Examples(drawn, 150, False), lambda pixels: torch.full((len(pixels),), score))
        return (next(batches)[1] == TUMOR).float().mean()

    assert tumor_share(8.0) + 0.1 < tumor_share(2.0)


def test_a_checker_learns_that_tumour_is_dark(drawn):
    torch.manual_seed(0)
    checker, taken = CheckerNetwork(pretrained=False), torch.tensor(0)
    checker.trunk = nn.Conv2d(3, checker.head.in_features, 32, 32)
    train_checker(0, checker, lambda pixels: torch.zeros(len(pixels)), Examples(drawn, 8, False), 20, taken)
    pale, dark = checker(torch.tensor([PALE, DARK]).view(2, 1, 1, 1, 1).expand(-1, -1, 96, 96, 3)).tolist()
    assert dark > pale + 0.5


def test_pulling_back_undoes_part_of_the_trunks_change_and_measures_its_norms_again(drawn):
    start, checker = CheckerNetwork(pretrained=False), CheckerNetwork(pretrained=False)
    for network, value in (start, 1.0), (checker, 2.0):
        network.trunk = nn.Sequential(nn.BatchNorm2d(3), nn.Conv2d(3, network.head.in_features, 1, 32))
        nn.init.constant_(network.trunk[1].weight, value)
        nn.init.constant_(network.head.weight, value)
    pull_back(checker, start, Examples(drawn, 2, False))
    assert torch.allclose(checker.trunk[1].weight, torch.tensor(1.6)) and (checker.head.weight == 2).all()
    assert checker.trunk[0].num_batches_tracked == 20
