"""Fine-tuning that keeps what a model knew. The reviews are simulated."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from review_support import MICRO, act, box, detect_discs, write_slide
from support import SMALL_DMC, command, read_json, small_demo

from nodescout import load_model
from nodescout.models.saved import PATCH, WEIGHTS
from nodescout.models.spec import SlideCalibration
from nodescout.results.review_file import Judged
from nodescout.training.before_after import KNOWN, NEW, BeforeAndAfter, Figures
from nodescout.training.best_epoch import BestEpoch, ClassScores
from nodescout.training.fine_tuning import offset_change
from nodescout.training.frozen_scout import forgetting, margin_for
from nodescout.training.modules import ClassifierModule, Loss
from nodescout.training.optimizers import OptimizerConfig
from nodescout.training.rehearsal import Features, Rehearsal, rehearsal_of

CALIBRATION = SlideCalibration(1.0, 80.0, 16.0, 1.5)
QUICK = "model=scout", "loader.epoch_size=32", "loader.batch_size=8", "wandb.mode=disabled"


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    """A rejected finding, and the starter with made-up features and with none."""
    root = tmp_path_factory.mktemp("lesson")
    detect_discs(write_slide(root / "a.tif"), root / "out/a", MICRO)
    act(root / "out/a", Judged, verdict="rejected", outline=box(1110, 210, 1290, 390))
    starter = load_model()
    spec = replace(starter.spec, trained_on={"0": "earlier"}, slide_calibration=CALIBRATION)
    bare = replace(starter, spec=spec, networks={PATCH: starter.networks[PATCH]})
    bare.save(root / "bare.nodescout")
    values = torch.rand(40, spec.architecture["widths"][4], 4, 4, generator=torch.Generator().manual_seed(0))
    features = Features(values, torch.arange(40) % 2)
    Rehearsal(features, features).stored_in(bare).save(root / "scout.nodescout")
    return root


def teach(root, out, *options):
    data = (
        "data=reviews",
        f"data.results={root / 'out'}",
        f"cache={root / 'cache'}",
        "patches.max_per_kind=12",
    )
    return command("train", *QUICK, *data, f"weights={root / 'scout.nodescout'}", f"out={out}", *options)


def weights(model):
    return safetensors.torch.load(model.networks[PATCH][WEIGHTS])


def test_rejections_alone_teach_the_last_layers_and_a_resumed_run_ends_alike(lesson, tmp_path, capsys):
    steady = "finetune.max_auc_loss=1", "optimizer.ramp=false", "+optimizer.drop_every=9"
    assert teach(lesson, tmp_path / "whole", *steady, "trainer.max_epochs=2") == 0
    printed = capsys.readouterr().err
    assert "what the model knew" in printed and "12 normal patches, trained on" in printed

    start, taught = load_model(lesson / "scout.nodescout"), load_model(tmp_path / "whole")
    changed = {name for name, value in weights(start).items() if not value.equal(weights(taught)[name])}
    assert {name.rsplit(".", 1)[0] for name in changed} == {"trunk.6", "trunk.7", "head"}
    assert not any(name.endswith(("mean", "variance")) for name in changed)
    assert taught.spec.slide_calibration == CALIBRATION and "int8.xml" in taught.networks[PATCH]
    assert len(rehearsal_of(taught).rehearsed) > len(rehearsal_of(start).rehearsed)
    metrics = read_json(tmp_path / "whole/metrics.json")
    assert metrics["after/new/auc"] >= metrics["before/new/auc"]

    assert teach(lesson, tmp_path / "parts", *steady, "trainer.max_epochs=1") == 0
    assert command("train", f"resume={tmp_path / 'parts'}", "trainer.max_epochs=2") == 0
    resumed = load_model(tmp_path / "parts")
    assert resumed.network_hash(PATCH) == taught.network_hash(PATCH)
    assert resumed.spec.score_offset == taught.spec.score_offset


def test_one_class_is_refused_where_there_is_nothing_to_rehearse(lesson, tmp_path, capsys):
    assert teach(lesson, tmp_path / "run", f"weights={lesson / 'bare.nodescout'}") != 0
    assert "no tumour samples" in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_scout_with_no_features_keeps_its_slide_threshold_and_warns(lesson, trained, tmp_path, capsys):
    small = "loader.epoch_size=8", "loader.valid_size=8", "patches.max_per_kind=2", "trainer.max_epochs=1"
    options = *small_demo(trained), "model=scout", f"weights={lesson / 'bare.nodescout'}", *small
    assert command("train", *options, f"out={tmp_path}") == 0
    printed, spec = capsys.readouterr().err, load_model(tmp_path).spec
    assert "may forget" in printed and "may not suit" in printed
    assert (spec.slide_calibration, spec.score_offset) == (CALIBRATION, load_model().spec.score_offset)


def test_a_run_that_only_gets_worse_exports_the_starting_weights_and_says_so(
    trained, model, tmp_path, capsys
):
    ruinous = (
        "optimizer.learning_rate=1",
        "loader.epoch_size=32",
        "loader.valid_size=60",
        "trainer.max_epochs=1",
    )
    options = *small_demo(trained), *SMALL_DMC, *ruinous, "int8=false", f"weights={trained / 'run'}"
    assert command("train", *options, f"out={tmp_path}") == 0
    assert "nothing is learnt" in capsys.readouterr().err
    assert load_model(tmp_path).network_hash(PATCH) == model.network_hash(PATCH)
    assert load_model(tmp_path / "last.ckpt").network_hash(PATCH) != model.network_hash(PATCH)


class Line(ClassifierModule):
    """Scores a point by its first coordinate plus `slope` times its second."""

    def __init__(self):
        super().__init__(torch.nn.Linear(1, 1, bias=False), [""], Loss(), OptimizerConfig())

    def logits(self, inputs):
        scores = inputs[:, :1] + self.network(inputs[:, 1:])
        return torch.stack([0 * scores, scores], dim=2)


@pytest.mark.parametrize(
    ("slopes", "shares", "kept"),
    [
        ([0.2, 0.8, 0.4], [1], (2, 0.8)),
        ([0.4, 1.6], [1], (1, 0.4)),
        ([0.4, 1.6], [1, 0.5], (2, 0.8)),
        ([-9], [1], (0, 0)),
    ],
)
def test_the_best_epoch_is_the_best_on_the_new_data_that_keeps_the_known(slopes, shares, kept):
    labels = torch.tensor([[0], [1]])
    new = [(torch.tensor([[-1.0, -1], [1, 1]]), labels)]  # a steeper slope is better here,
    known = [(torch.tensor([[-1.0, 1], [1, -1]]), labels)]  # and past 1 it swaps these
    module, best = Line(), BestEpoch(new, known, 0.003, shares)
    for epoch, slope in enumerate([0, *slopes]):
        module.network.weight.data.fill_(slope)
        trainer = SimpleNamespace(is_global_zero=True, current_epoch=epoch - 1)
        (best.on_train_epoch_end if epoch else best.on_train_start)(trainer, module)
        assert module.network.weight.item() == pytest.approx(slope) and module.training
    assert (best.best.epoch, best.weights["weight"].item()) == pytest.approx(kept)


@pytest.mark.parametrize(
    ("normal_rise", "tumor_rise", "change"),
    [(0, -0.5, 1), (2, -0.5, 1), (-1, 0.5, 0), (0.2, 0.5, -0.2), (2, 0.5, -0.5)],
)
def test_a_carried_threshold_passes_as_much_of_the_known_tumor(normal_rise, tumor_rise, change):
    normal, tumor = torch.from_numpy(np.random.default_rng(0).normal([[-3], [2]], 3, (2, 500)))
    after = ClassScores(normal + normal_rise, tumor + tumor_rise)
    assert offset_change(ClassScores(normal, tumor), after, threshold=1.0) == pytest.approx(change)


def test_a_carried_threshold_follows_the_scores_that_are_near_it():
    before = torch.from_numpy(np.random.default_rng(0).normal(2, 3, 500))
    after = 0.8 * before - 1
    change = offset_change(ClassScores(before, before), ClassScores(after, after), threshold=1.0)
    assert change == pytest.approx(2 * 1.2, abs=0.06)  # a score of 1 became -0.2


@pytest.mark.parametrize(("first", "now", "cost"), [(4, 2, 12), (4, 7, 3), (-4, -2, 12), (-4, -7, 3)])
def test_rehearsal_minds_a_move_towards_the_other_class_most(first, now, cost):
    assert forgetting(torch.tensor([float(now)]), torch.tensor([float(first)])) == pytest.approx(cost)


def test_the_margin_grows_as_the_normal_patches_get_easier():
    assert [margin_for(torch.full((9,), score)) for score in (3.0, -1.0, -8.0)] == [0, 1, 2.5]


def test_what_got_worse_is_warned_of(caplog):
    before = {NEW: Figures(0.9, None, 0.2), KNOWN: Figures(0.95, 0.7, 0.02)}
    BeforeAndAfter(before, {NEW: Figures(0.99, None, 0.0), KNOWN: Figures(0.94, 0.6, 0.02)}).show()
    assert [record.getMessage() for record in caplog.records if record.levelname == "WARNING"] == [
        "On what the model knew, the exported model has a lower AUC and misses more tumour."
    ]
