from dataclasses import replace

import numpy as np
import pytest
from scouts import SMALL_SCOUT_WIDTHS
from support import command, read_json, small_demo, write_pyramid

from nodescout import (
    DetectionSettings,
    detect,
    detect_cohort,
    load_model,
    open_slide,
)
from nodescout.annotations.truth import read_truth
from nodescout.core.geometry import Box
from nodescout.results.saved_result import SavedResult


@pytest.fixture(scope="module")
def scout(trained):
    options = (
        "model=scout",
        f"model.widths={SMALL_SCOUT_WIDTHS}",
        "augment=default",  # the strong one takes longer to learn than a test has
        "loader.epoch_size=240",
        "trainer.max_epochs=4",
    )
    assert command("train", *small_demo(trained), *options, f"out={trained / 'scout'}") == 0
    return load_model(trained / "scout")


def test_a_scout_learns_from_masks_and_finds_lesions_alone(trained, scout):
    assert read_json(trained / "scout/metrics.json")["exported/auc"] > 0.9
    results = [detect(open_slide(trained / f"slides/test/demo_20{n}.tif"), scout) for n in range(3)]
    assert [result.grade for result in results] == ["micro", "macro", "negative"]
    assert {(r.summary["method"], r.summary["points"], r.summary["examined_fraction"]) for r in results} == {
        ("scout", 0, 1)
    }


def test_only_a_named_scout_guides_a_users_model_and_its_map_is_saved(trained, model, scout, tmp_path):
    path, settings = (
        trained / "slides/test/demo_200.tif",
        DetectionSettings(scout=scout.path, force_stages=True),
    )
    alone = detect(open_slide(path), model).summary
    guided = detect(open_slide(path), model, tmp_path / "a", settings)
    assert (alone["method"], alone["scout"]) == ("auto", None)
    assert (guided.summary["method"], guided.grade) == ("scout", "micro")
    assert 0 < guided.summary["points"] < alone["points"]
    np.testing.assert_array_equal(SavedResult(tmp_path / "a/demo_200").samples().scout, guided.samples.scout)
    (again,) = detect_cohort(path, model, tmp_path / "b", settings, results=tmp_path / "a")
    assert "scouting" not in again["seconds"]
    assert again["lesions"] == guided.summary["lesions"]


def test_a_second_opinion_counts_once_it_is_fitted_and_has_helped(trained, model, scout, tmp_path):
    # The scout calls too much, and the model's scores are far too low for their plain mean to call anything.
    for name, each, shift in ("scout", scout, 2), ("model", model, -8):
        spec = replace(each.spec, score_offset=each.spec.score_offset + shift)
        replace(each, spec=spec).save(tmp_path / name)
    options = "model=second_opinion", f"weights={tmp_path / 'model'}", f"scout={tmp_path / 'scout'}"
    assert command("train", *small_demo(trained), *options, f"out={tmp_path / 'fitted'}") == 0
    metrics = read_json(tmp_path / "fitted/metrics.json")
    assert (metrics["held_out/helped"], metrics["held_out/slides"]) == (True, 4)

    path, settings = trained / "slides/test/demo_200.tif", DetectionSettings(scout=tmp_path / "scout")
    with open_slide(path) as slide:
        alone = detect(slide, load_model(tmp_path / "scout"))
        unfitted, fitted = (
            detect(slide, load_model(tmp_path / name), settings=settings) for name in ("model", "fitted")
        )
    np.testing.assert_array_equal(unfitted.heatmap, alone.heatmap)
    notes = [{note.code for note in each.record.notes} for each in (unfitted, fitted)]
    assert ["scout_alone" in codes for codes in notes] == [True, False]
    true_mm2 = read_truth(path.with_suffix(".xml")).area * (alone.record.mpp / 1000) ** 2
    assert abs(fitted.record.tumor_mm2 - true_mm2) < abs(alone.record.tumor_mm2 - true_mm2)


def test_a_scout_can_be_mined(trained, scout, tmp_path):
    options = *small_demo(trained), f"cache={tmp_path}", "mining.min_probability=0", "mining.per_slide=3"
    assert command("mine", *options, "patches.max_per_kind=2", f"weights={scout.path}") == 0
    assert sum(read_json(path)["kinds"]["mined"] for path in tmp_path.rglob("mined-*/index.json")) == 15


def test_a_finished_scouts_checkpoint_is_calibrated_and_an_unfinished_ones_result_says_that_it_is_not(
    trained, scout
):
    finished = load_model(scout.path.with_name("last.ckpt"))
    assert finished.spec.score_offset == scout.spec.score_offset != 0
    unfinished = replace(finished, spec=replace(finished.spec, score_offset=0.0, validation={}))
    with open_slide(trained / "slides/test/demo_200.tif") as slide:
        notes = [" ".join(detect(slide, each).summary["notes"]) for each in (finished, unfinished)]
    assert ["not calibrated" in text for text in notes] == [False, True]


def test_the_starters_gate_keeps_a_real_focus_and_its_scores_are_not_reused_without_it(
    reference_file, tmp_path
):
    with open_slide(reference_file("nodes/small_focus_he.tif")) as slide:
        pixels = slide.source.read(0, Box(2000, 5000, 2048, 2048))[0]
    path = write_pyramid(tmp_path / "a.tif", pixels, 0.5)
    (gated,) = detect_cohort(path, load_model(), tmp_path / "gated")
    settings = DetectionSettings(gate=False)
    (whole,) = detect_cohort(path, load_model(), tmp_path / "whole", settings, results=tmp_path / "gated")
    maps = [SavedResult(tmp_path / name / "a").samples().scout for name in ("gated", "whole")]
    assert gated["grade"] == whole["grade"] == "micro"
    assert gated["lesions"][0]["diameter_mm"] == pytest.approx(whole["lesions"][0]["diameter_mm"], abs=0.02)
    assert 0.1 < np.mean((maps[0] == maps[1])[np.isfinite(maps[1])]) < 0.9
