"""Models, checkpoints, shards, runs and configs that release 0.1.0 wrote."""

import csv
import shutil

import pytest
import torch
from hydra.utils import get_class
from omegaconf import OmegaConf
from support import CHECKOUT, command, read_json

from nodescout import DetectionSettings, GridSampler, QualityChecks, detect, load_model, open_slide
from nodescout.cli.migration import MOVED, current_target, read_run_config

FIXTURES = CHECKOUT / "tests/fixtures/release_0_1"
STORED = FIXTURES / "training"
DATA = "data=csv", "data.path=slides/list.csv", "patches.max_per_kind=2"
QUICK = "loader.batch_size=4", "loader.epoch_size=8", "int8=false"
TWO_VIEWS = (
    *("model=conv_densenet", "model.blocks=[1,1]", "model.growth=2"),
    *("model.mpps=[3.888,1.944]", "model.size_px=32"),
)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A copy to work in. The stored configs name their files relative to it."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def shard_dates(folder):
    return {path: path.stat().st_mtime_ns for path in (folder / "cache").rglob("*.tar")}


@pytest.mark.parametrize("weights", ["all_stages.nodescout", "sweep/1", "sweep/1/last.ckpt", "scout"])
def test_models_give_the_results_that_they_gave(tmp_path, weights):
    expected = read_json(STORED / "expected.json")[weights.removesuffix("/last.ckpt")]
    with open_slide(STORED / "slides/node_2.tif") as slide:
        unchecked = QualityChecks(stain=False, min_focus=0, min_contrast=0)  # its flat squares look like ink
        settings = DetectionSettings(GridSampler(62.0), quality=unchecked)
        result = detect(slide, load_model(STORED / weights), settings=settings)
    found = {key: result.summary[key] for key in ("grade", "graded_by", "tumor_probability")}
    found["mean_probability"] = result.probabilities.mean()
    assert list(result.summary["stages"]) == expected.pop("stages")
    assert found == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("run", "steps_an_epoch", "mined"), [("sweep/1", 60, 3), ("scout", 2, 0)])
def test_a_run_resumes_on_its_cached_and_mined_shards(folder, run, steps_an_epoch, mined):
    before, identity = shard_dates(folder), read_json(folder / run / "metrics.json")["run"]
    assert command("train", f"resume={run}", "trainer.max_epochs=2") == 0
    assert shard_dates(folder) == before
    metrics = read_json(folder / run / "metrics.json")
    assert (metrics["run"], metrics["mined"]) == (identity, mined)
    # Adam's count of steps would be one epoch's if its state had been lost.
    optimizers = torch.load(folder / run / "last.ckpt", weights_only=True)["optimizer_states"]
    steps = {int(state["step"]) for each in optimizers for state in each["state"].values() if "step" in state}
    assert steps == {2 * steps_an_epoch}
    assert not any(f"{old}\n" in (folder / run / "config.yaml").read_text() for old in MOVED)


def test_a_resumed_run_may_repeat_a_group_that_has_moved(folder):
    assert command("train", "resume=scout", "tissue=default", "optimizer=muon", "trainer.max_epochs=2") == 0


def test_a_run_whose_paths_look_like_interpolations_is_resumed(folder):
    cache, run = (folder / "cache").rename("a ${seed} ${"), (folder / "scout").rename("${run}")
    for typed in [f"cache={cache}"], []:
        assert command("train", f"resume={run}", "export=false", *typed) == 0
    assert OmegaConf.load(run / "config.yaml").cache == str(cache)


def test_a_stored_cache_serves_as_data_shards(folder):
    shutil.rmtree(folder / "slides")
    options = *TWO_VIEWS, *QUICK, "trainer.max_epochs=1", "wandb.mode=disabled", "weights=sweep/0"
    assert command("train", "data=shards", "data.url=cache", *options, "out=new") == 0
    assert read_json(folder / "new/metrics.json")["mined"] == 3


def test_a_checkpoint_exports(folder):
    before = shard_dates(folder)
    assert command("export", "weights=sweep/1/last.ckpt", *DATA, "int8=false", "out=new") == 0
    assert shard_dates(folder) == before
    exported, released = load_model("new"), load_model("sweep/1")
    assert exported.network_hash("patch") == released.network_hash("patch")


def test_a_sweep_compares(folder):
    assert command("evaluate", "task=compare", "runs=sweep", "out=table") == 0
    with (folder / "table/comparison.csv").open(encoding="utf-8-sig") as file:
        aucs = [float(row["valid/auc"]) for row in csv.DictReader(file)]
    stored = [read_json(folder / f"sweep/{job}/metrics.json")["valid/auc"] for job in (0, 1)]
    assert aucs == pytest.approx(stored, abs=1e-4)


def test_every_class_that_the_released_configs_name_is_found():
    for target in (FIXTURES / "targets.txt").read_text().split():
        assert callable(get_class(current_target(target)))


def test_a_users_own_config_may_name_a_class_by_its_old_path(folder):
    (folder / "mine/tissue").mkdir(parents=True)
    (folder / "mine/tissue/own.yaml").write_text("_target_: nodescout.slides.tissue.PaperTissue\n")
    assert command("detect", "--config-dir", "mine", "slide=slides/node_2.tif", "tissue=own") == 0
    assert read_json(folder / "results/node_2/summary.json")["config"]["tissue"]["kind"] == "PaperTissue"


def test_a_stored_config_gains_new_keys_and_keeps_its_own():
    defaults = OmegaConf.create({"cache": "elsewhere", "added": {"share": 0.1}})
    config = read_run_config(STORED / "scout/config.yaml", defaults)
    assert (config.cache, config.added.share) == ("cache", 0.1)
