"""The steps that are fitted to a patch model's results: filter, classifiers, mining, staging."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import shapely
from support import TINY_DMC, command, read_json, small_demo

from nodescout import DetectionSettings, EngineChoice, GridSampler, detect, load_model, open_slide
from nodescout.aggregators.score_windows import ScoreWindows
from nodescout.annotations.truth import read_truth
from nodescout.core.geometry import Grid, sigmoid
from nodescout.data.records import SlideRecord
from nodescout.data.shards import read_shard_set
from nodescout.models.saved import HeldOutCheck
from nodescout.sampling.samples import Samples
from nodescout.training.filter_run import ENTRY, SlideFilterModel
from nodescout.training.mining import Mining
from nodescout.training.slide_scans import SlideScans

GRID = DetectionSettings(GridSampler(60.0), force_stages=True)
ON_GRID = "sampler=grid", "sampler.stride_um=60"


@pytest.fixture(scope="module")
def filtered(trained):
    options = (
        "model=slide_filter",
        "trainer.max_epochs=2",
        "loader.batch_size=16",
        "loader.epoch_size=320",
        "loader.valid_size=60",
    )
    assert (
        command(
            "train",
            *small_demo(trained),
            *ON_GRID,
            *options,
            f"weights={trained / 'run'}",
            f"out={trained / 'filter'}",
        )
        == 0
    )
    return load_model(trained / "filter")


def test_a_window_holds_its_neighbours_scores_and_is_padded_at_the_border():
    grid = Grid(3200, 3200, 0.243)
    points = grid.centres(np.array([2, 33, 34, 0]), np.array([5, 5, 5, 36]))
    window = ScoreWindows(grid, Samples(points, np.float32([1, -2, 3, 4])))([0])[0]
    assert window.shape == (64, 64)
    assert {tuple(cell): window[tuple(cell)] for cell in np.argwhere(window).tolist()} == {
        (32, 32): 1,
        (63, 32): -2,
        (30, 63): 4,
    }


def test_flipped_windows_keep_their_point_in_place():
    entries = np.array([(32 * 64 + 32, 9), (33 * 64 + 34, 1)], ENTRY)
    sample, rng = {"window.bin": entries.tobytes(), "json": {"label": 1}}, np.random.default_rng(0)
    windows = [SlideFilterModel().decode(sample, rng)[0] for _ in range(80)]
    assert {window[32, 32] for window in windows} == {9}
    assert len({tuple(np.argwhere(window == 1)[0]) for window in windows}) == 8


def test_the_filter_is_fitted_on_unseen_slides_and_applied(trained, model, filtered):
    stage = filtered.stages["slide_filter"]
    assert sorted(stage.fitted_on.values()) == [f"demo_10{number}" for number in range(4)]
    assert stage.fitted_under["weights"] == model.network_hash("patch")
    assert read_json(trained / "filter/metrics.json")["train/auc"] > 0.8

    result = detect(open_slide(trained / "slides/test/demo_200.tif"), filtered, settings=GRID)
    windows = ScoreWindows(result.grid, result.samples)(list(range(len(result.samples))))
    new = sigmoid(EngineChoice("torch", "fp32").open(filtered, "slide_filter")(windows))
    np.testing.assert_allclose(result.probabilities, new, atol=2e-3)
    assert detect(open_slide(trained / "slides/valid/demo_100.tif"), filtered, settings=GRID).summary[
        "seen_in_training"
    ]


@pytest.mark.parametrize(
    ("settings", "noted"),
    [(DetectionSettings(GridSampler()), True), (replace(GRID, slide_filter=False), False)],
)
def test_the_filter_is_not_applied_to_another_samplers_points(trained, filtered, settings, noted):
    result = detect(open_slide(trained / "slides/test/demo_200.tif"), filtered, settings=settings)
    np.testing.assert_allclose(result.probabilities, sigmoid(result.samples.scores), atol=1e-6)
    assert any("fitted with another sampler" in note for note in result.summary["notes"]) == noted


@pytest.mark.parametrize(("with_filter", "used"), [(0.6, True), (0.5, False), (None, False)])
def test_a_stage_is_on_by_default_only_if_it_helped(trained, filtered, tmp_path, with_filter, used):
    stage = replace(filtered.stages["slide_filter"], check=HeldOutCheck("pixel_f1", 3, 0.5, with_filter))
    replace(filtered, stages={"slide_filter": stage}).save(tmp_path / "model")
    with open_slide(trained / "slides/test/demo_200.tif") as slide:
        result = detect(slide, load_model(tmp_path / "model"), settings=replace(GRID, force_stages=False))
    assert (result.record.provenance.stages == ("slide_filter",)) == used
    assert np.allclose(result.probabilities, sigmoid(result.samples.scores), atol=1e-6) != used
    assert any("did not improve held-out slides" in note for note in result.summary["notes"]) != used


def test_the_papers_network_can_be_fitted_and_one_slide_cannot_check_it(trained, tmp_path):
    slide = trained / "slides/valid/demo_100.tif"
    (tmp_path / "list.csv").write_text(f"slide,annotation\n{slide},{slide.with_suffix('.xml')}")
    data = "data=csv", f"data.path={tmp_path / 'list.csv'}", f"cache={trained / 'cache'}"
    brief = "trainer.max_epochs=1", "loader.batch_size=2", "loader.epoch_size=2", "wandb.mode=disabled"
    places = f"weights={trained / 'run'}", f"out={tmp_path}"
    assert command("train", "model=slide_filter_paper", *data, *ON_GRID, *brief, *places) == 0
    stage = load_model(tmp_path).stages["slide_filter"]
    assert (stage.state, stage.check) == ({"network": "paper"}, HeldOutCheck("pixel_f1"))


@pytest.mark.parametrize("kind", ["s3vm", "svm", "bayes", "forest"])
def test_each_slide_classifier_is_fitted_saved_and_used(trained, tmp_path, kind):
    options = "model=slide_classifier", f"model.kind={kind}", "sampler=grid", "include_seen=true"
    assert (
        command("train", *small_demo(trained), *options, f"weights={trained / 'run'}", f"out={tmp_path}") == 0
    )
    model, settings = load_model(tmp_path), DetectionSettings(GridSampler(), force_stages=True)
    assert read_json(tmp_path / "metrics.json")["held_out/slides"] == 4  # those the patch model never saw
    tumor, normal = (
        detect(open_slide(trained / f"slides/test/demo_20{n}.tif"), model, settings=settings) for n in (1, 2)
    )
    assert tumor.tumor_probability > normal.tumor_probability
    assert tumor.summary["probability_by"].startswith(kind)
    assert ("saw unlabelled" in tumor.summary["probability_by"]) == (kind == "s3vm")
    assert not tumor.summary["seen_in_training"]


def test_false_alarms_are_the_highest_scores_clear_of_any_tumor():
    grid, tumor = Grid(9000, 9000, 0.25), shapely.MultiPolygon([shapely.box(0, 0, 1000, 9000)])
    points = np.array([[500, 100], [1300, 200], [2000, 300], [3000, 400], [4000, 500], [5000, 600]])
    samples = Samples(points, np.float32([9, 8, 1, 3, 2, -1]))
    assert Mining().false_alarms(grid, samples, tumor, 124)[:, 0].tolist() == [3000, 4000, 2000]
    assert Mining(per_slide=1).false_alarms(grid, samples, tumor, 124)[:, 0].tolist() == [3000]


def test_mining_takes_only_exhaustive_training_slides_and_training_picks_it_up(trained, tmp_path):
    slides = trained / "slides"
    rows = [
        f"{slides}/train/demo_000.tif,{slides}/train/demo_000.xml,train,yes,",
        f"{slides}/train/demo_001.tif,{slides}/train/demo_001.xml,train,no,",
        f"{slides}/train/demo_003.tif,,train,,tumor",
        f"{slides}/valid/demo_100.tif,{slides}/valid/demo_100.xml,valid,,",
        f"{slides}/test/demo_202.tif,,test,,",
    ]
    (tmp_path / "list.csv").write_text("\n".join(["slide,annotation,split,exhaustive,label", *rows]))
    data = (
        "data=csv",
        f"data.path={tmp_path / 'list.csv'}",
        f"cache={tmp_path / 'cache'}",
        "wandb.mode=disabled",
    )
    assert (
        command(
            "mine",
            *data,
            f"weights={trained / 'run'}",
            *ON_GRID,
            "mining.min_probability=0",
            "mining.per_slide=9",
            "mining.tumor_per_slide=0",
        )
        == 0
    )
    (folder,) = (tmp_path / "cache").rglob("mined-*")
    assert folder.parent.name.startswith("demo_000")
    mined = [sample["json"] for shard in read_shard_set(folder).shards for sample in shard.read()]
    tumor = read_truth(slides / "train/demo_000.xml")
    assert len(mined) == 9
    assert min(tumor.distance(shapely.Point(each["x"], each["y"])) for each in mined) * 0.243 > 62 + 50

    quick = (
        *data,
        *TINY_DMC,
        "trainer.max_epochs=1",
        "loader.epoch_size=32",
        "loader.valid_size=8",
        "int8=false",
    )
    for share in 0, 1:
        assert command("train", *quick, f"loader.mined_share={share}", f"out={tmp_path / str(share)}") == 0
    assert read_json(tmp_path / "1/manifest.json")["splits"]["train"]["mined"] == 9
    assert load_model(tmp_path / "0").network_hash("patch") != load_model(tmp_path / "1").network_hash(
        "patch"
    )

    shutil.rmtree(folder)
    assert command("train", *quick, "loader.mined_share=0", f"out={tmp_path / 'without'}") == 0
    assert load_model(tmp_path / "0").network_hash("patch") == load_model(tmp_path / "without").network_hash(
        "patch"
    )


def test_a_small_cohort_goes_from_slides_to_kappa(tmp_path):
    """The CAMELYON17 paper's steps, with few small slides and a small network."""
    cohort = tmp_path / "cohort"
    data = (
        *("data=demo_cohort", f"data.root={cohort}", f"cache={tmp_path / 'cache'}", "wandb.mode=disabled"),
        *("data.train=1", "data.valid=5", "data.test=5", "data.length_mm=0.7", "experiment=camelyon17"),
    )
    network = (
        *("model=conv_densenet", "loss=lgm", "augment=default"),
        "model.size_px=64",
        "model.mpps=[0.972]",
        "model.blocks=[1,2,2,2]",
        "int8=false",
    )
    assert command("train", *data, *network, "trainer.max_epochs=6", f"out={tmp_path / 'patch'}") == 0
    assert (
        command(
            "train",
            *data,
            "model=xgboost",
            "model.tries=30",
            f"weights={tmp_path / 'patch'}",
            f"out={tmp_path / 'graded'}",
        )
        == 0
    )
    assert (
        command(
            "detect",
            f"slide={cohort / 'test'}",
            f"weights={tmp_path / 'graded'}",
            "experiment=camelyon17",
            f"out={tmp_path / 'found'}",
        )
        == 0
    )
    predictions, reference = tmp_path / "found/submission.csv", cohort / "test/stages.csv"
    assert (
        command(
            "evaluate",
            "task=camelyon17",
            f"predictions={predictions}",
            f"reference={reference}",
            f"out={tmp_path}",
            "wandb.mode=disabled",
        )
        == 0
    )

    stages = {line.split(",")[1] for line in reference.read_text().split() if ".zip" in line}
    assert stages == {"pN0", "pN0(i+)", "pN1mi", "pN1", "pN2"}
    assert read_json(tmp_path / "found/patient_200_node_0/summary.json")["graded_by"] == "xgboost"
    assert read_json(tmp_path / "metrics.json")["kappa"] > 0.5
    assert read_json(tmp_path / "graded/metrics.json")["held_out/slides"] == 25


def test_an_ensemble_that_never_saw_a_macro_does_not_lower_one(trained, tmp_path):
    slides = trained / "slides/valid"
    rows = [f"{slides}/demo_10{n}.tif,{grade}" for n, grade in ((0, "micro"), (2, "negative"), (3, "micro"))]
    (tmp_path / "list.csv").write_text("\n".join(["slide,grade", *rows]))
    data = (
        "data=csv",
        f"data.path={tmp_path / 'list.csv'}",
        f"cache={trained / 'cache'}",
        "wandb.mode=disabled",
    )
    assert (
        command("train", *data, *ON_GRID, "model=xgboost", f"weights={trained / 'run'}", f"out={tmp_path}")
        == 0
    )
    micro, macro = (
        detect(
            open_slide(trained / f"slides/test/demo_20{n}.tif"), load_model(tmp_path), settings=GRID
        ).summary
        for n in (0, 1)
    )
    assert (micro["graded_by"], macro["graded_by"], macro["grade"]) == ("xgboost", "size", "macro")


def test_later_stages_leave_out_a_seen_patient_however_the_name_is_spelt(trained, model):
    names = {"train/demo_000": "Ann", "valid/demo_100": "ANN", "valid/demo_101": "Bea"}
    records = [SlideRecord(trained / f"slides/{name}.tif", True, patient=who) for name, who in names.items()]
    assert SlideScans(model, records, GRID, trained).for_fitting() == records[2:]
