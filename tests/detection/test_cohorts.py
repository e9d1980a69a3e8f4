"""Many slides: reruns, names that clash, users' own files, kills and parts."""

import os
import shutil
import signal
import subprocess
import sys
from unittest import mock

import pytest
from PIL import Image
from support import CHECKOUT, command, read_json

from nodescout import (
    DetectionSettings,
    GridSampler,
    NodeScoutError,
    detect,
    detect_cohort,
    evaluate_camelyon16,
    open_slide,
)
from nodescout.cohorts.stages_table import read_stages
from nodescout.detection import cohort_run
from nodescout.detection.detector import Detector

GRID = DetectionSettings(GridSampler(200.0))
ON_GRID = "sampler=grid", "sampler.stride_um=200"


@pytest.fixture
def slides(trained, tmp_path):
    (tmp_path / "in").mkdir()
    for node, number in enumerate((0, 2, 2)):
        shutil.copy(
            trained / f"slides/test/demo_20{number}.tif", tmp_path / f"in/patient_001_node_{node}.tif"
        )
    return tmp_path / "in"


def content(out):
    """All that users see, without the seconds that it took."""
    files = {path.relative_to(out): path for path in out.rglob("*") if path.is_file()}
    return {
        name: read_json(path) | {"seconds": None} if path.name == "summary.json" else path.read_bytes()
        for name, path in files.items()
        if not any(part.startswith(".") for part in name.parts) and name.name != "multirun.yaml"
    }


def examined_by(*arguments, **options):
    with mock.patch.object(Detector, "__call__", autospec=True, side_effect=Detector.__call__) as calls:
        detect_cohort(*arguments, **options)
    return [call.args[1].path.stem[-1] for call in calls.call_args_list]


def test_a_rerun_skips_only_what_would_come_out_the_same(slides, trained, model, tmp_path):
    out = tmp_path / "out"
    assert examined_by(slides, model, out, GRID) == ["0", "1", "2"]
    assert examined_by(slides, model, out, GRID) == []
    shutil.copy(trained / "slides/test/demo_200.tif", slides / "patient_001_node_1.tif")
    (out / "patient_001_node_2/heatmap.tif").unlink()
    assert examined_by(slides, model, out, GRID) == ["1", "2"]
    one = slides / "patient_001_node_0.tif"
    assert examined_by(one, model, out, GRID) == []
    assert examined_by(one, model, out, GRID, mpp=0.25) == ["0"]
    assert examined_by(one, model, out, DetectionSettings(GridSampler(200.0), threshold=0.6), mpp=0.25) == [
        "0"
    ]
    assert examined_by(one, None, out) == ["0"]


def test_slides_of_one_name_never_share_a_folder(trained, model, tmp_path):
    for folder, number in ("a", 0), ("b", 2), ("c", 2):
        (tmp_path / folder).mkdir()
        shutil.copy(trained / f"slides/test/demo_20{number}.tif", tmp_path / folder / "node.tif")
    detect_cohort(tmp_path / "a/node.tif", model, tmp_path / "out", GRID)
    detect_cohort(tmp_path / "b/node.tif", model, tmp_path / "out", GRID)
    assert len(examined_by(tmp_path / "*/node.tif", model, tmp_path / "out", GRID)) == 1
    owners = {path.parent.name: read_json(path)["slide"] for path in tmp_path.glob("out/*/summary.json")}
    assert owners["node"] == str(tmp_path / "a/node.tif")
    assert sorted(owners.values()) == [str(tmp_path / folder / "node.tif") for folder in "abc"]


def test_scores_are_reused_from_a_folder_of_any_name_and_only_for_the_same_bytes(slides, model, tmp_path):
    for folder, node in ("a", 0), ("b", 1):
        (tmp_path / folder).mkdir()
        shutil.copy(slides / f"patient_001_node_{node}.tif", tmp_path / folder / "node.tif")
    first = detect_cohort(tmp_path / "[ab]/node.tif", model, tmp_path / "first", GRID)
    shutil.copy(tmp_path / "a/node.tif", tmp_path / "a/renamed.tif")
    again = detect_cohort(tmp_path / "[ab]/*.tif", model, tmp_path / "out", GRID, results=tmp_path / "first")
    assert ["scoring" in summary["seconds"] for summary in first + again] == [True] * 2 + [False] * 3
    assert [summary["lesions"] for summary in again] == [first[number]["lesions"] for number in (0, 0, 1)]


def test_files_that_users_wrote_or_corrected_are_never_lost(slides, model, tmp_path):
    out, folder = tmp_path / "out", tmp_path / "out/patient_001_node_0"
    detect_cohort(slides, model, out, GRID)
    mine = folder / "lesions.xml", folder / "notes.txt", out / "patients.csv"
    for path in mine:
        path.write_text(f"my {path.name}")
    detect_cohort(slides, model, out, DetectionSettings(GridSampler(200.0), seed=1))
    kept = folder / "lesions.xml", folder / "notes.txt", out / "patients.kept-1.csv"
    assert [path.read_text() for path in kept] == [f"my {path.name}" for path in mine]
    assert len(list(out.rglob("*.kept-*"))) == 1
    assert [path.name for path in out.rglob("*.new.*")] == ["lesions.new.xml"]

    (tmp_path / "cohort.csv").write_text("slide\nin/patient_001_node_0.tif\n")
    with pytest.raises(NodeScoutError, match="where a table of results goes"):
        detect_cohort(tmp_path / "cohort.csv", model, tmp_path, GRID)


def test_a_cohort_killed_mid_slide_goes_on_to_the_same_results(slides, model, tmp_path):
    killed_while_writing = """
import os, signal, sys
from nodescout.results import writing
write = writing.draft_json
def dying(path, summary):
    if summary["slide"].endswith("node_1.tif"):
        os.kill(os.getpid(), signal.SIGKILL)
    write(path, summary)
writing.draft_json = dying
from nodescout.cli.main import run
run("detect")
"""
    options = f"slide={slides}", f"weights={model.path}", *ON_GRID
    stopped = subprocess.run([sys.executable, "-c", killed_while_writing, *options, f"out={tmp_path / 'a'}"])
    assert stopped.returncode == -signal.SIGKILL
    assert [path.parent.name for path in tmp_path.glob("a/*/summary.json")] == ["patient_001_node_0"]
    for out in "ab":
        assert command("detect", *options, f"out={tmp_path / out}") == 0
    assert content(tmp_path / "a") == content(tmp_path / "b")
    assert not list(tmp_path.rglob("draft"))


def test_parts_through_submitit_equal_the_single_run_and_the_merge_refuses_gaps(
    slides, model, tmp_path, capsys
):
    options = f"slide={slides}", f"weights={model.path}", *ON_GRID
    parts = *options, "parts=3", f"out={tmp_path / 'parts'}"
    assert command("detect", *options, f"out={tmp_path / 'whole'}") == 0
    launch = sys.executable, CHECKOUT / "detect.py", "-m", "hydra/launcher=submitit_local", "part=0,2"
    subprocess.run([*launch, *parts], check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert command("detect", *parts, "part=merge") == 1
    assert "Run -m part=1 again" in capsys.readouterr().err
    assert not (tmp_path / "parts/patients.csv").exists()
    assert command("detect", *parts, "part=1") == 0
    assert command("detect", *parts, "part=merge", "seed=1") == 1
    assert command("detect", *parts, "part=merge") == 0
    assert content(tmp_path / "parts") == content(tmp_path / "whole")


def stages_in(out):
    return {
        line.split(",")[0]: line.split(",")[1] for line in (out / "patients.csv").read_text().splitlines()[1:]
    }


def test_a_patient_keeps_their_slides_through_other_runs(slides, model, tmp_path):
    def run(*rows):
        lines = (f"in/patient_001_node_{node}.tif,{patient}" for node, patient in rows)
        (tmp_path / "list.csv").write_text("\n".join(["slide,Patient Name", *lines]))
        detect_cohort(tmp_path / "list.csv", model, out, GRID)
        return stages_in(out)

    out = tmp_path / "out"
    assert run((0, "P"), (1, "P")) == {"P": "pN1mi"}
    with open_slide(slides / "patient_001_node_0.tif") as slide:
        detect(slide, model, out, GRID)
    assert run((2, "Q")) == {"P": "pN1mi", "Q": "pN0"}

    out = tmp_path / "stopped"
    run((1, "P"), (0, "P"))
    shutil.rmtree(out / "patient_001_node_0")
    assert run((2, "Q")) == {"P": "incomplete", "Q": "pN0"}
    assert run((0, "P"), (1, "P"))["P"] == "pN1mi"


def test_a_failed_slide_that_is_copied_again_elsewhere_takes_its_own_place(slides, model, tmp_path):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/patient_001_node_0.tif").touch()
    detect_cohort(tmp_path / "bad", model, tmp_path / "out", GRID)
    shutil.rmtree(tmp_path / "bad")
    detect_cohort(slides, model, tmp_path / "out", GRID)
    assert [read_json(path)["status"] for path in tmp_path.glob("out/*/summary.json")] == ["ok"] * 3


def test_a_glob_takes_odd_names_and_never_nodescouts_own_files(trained, model, tmp_path):
    home = tmp_path / "b [1]"
    for patient in "PQ":
        (home / patient).mkdir(parents=True)
        shutil.copy(trained / "slides/test/demo_202.tif", home / patient / "n.tif")
    if sys.platform == "linux":
        shutil.copy(home / "P/n.tif", home / os.fsdecode(b"M\xfcller.tif"))
    slides = len(list(home.rglob("*.tif")))
    for _ in range(2):
        summaries = detect_cohort(home / "**/*.tif", model, home / "out", GRID)
        assert [summary["status"] for summary in summaries] == ["ok"] * slides
    with pytest.raises(NodeScoutError, match="same slide"):
        evaluate_camelyon16(home / "out", trained / "slides/test")
    (home / "list.csv").write_text("slide,patient\nP/n.tif,P\nQ/n.tif,Q\n")
    detect_cohort(home / "list.csv", model, home / "out", GRID)
    assert len(read_stages(home / "out/submission.csv").grades) == 2


def test_small_slides_side_by_side_give_what_they_give_one_at_a_time(slides, tmp_path, caplog):
    for number in range(3, 5):
        with open_slide(slides / "patient_001_node_1.tif") as slide:
            region = slide.read_cells(8 * number, 8 * number, 48, 48, 8)
        Image.fromarray(region).save(slides / f"patient_001_node_{number}.png", dpi=(25_400 / 0.972,) * 2)
    (slides / "patient_002_node_0.png").write_bytes(b"broken")
    for name, limit in ("shared", 10**9), ("alone", 0):
        with mock.patch.object(cohort_run, "SMALL_SLIDE_BYTES", limit), caplog.at_level("INFO"):
            summaries = detect_cohort(slides, out=tmp_path / name)
        assert [summary["status"] == "failed" for summary in summaries] == [False] * 5 + [True]
    assert content(tmp_path / "shared") == content(tmp_path / "alone")
    assert [line[:5] for line in caplog.messages if line[0] == "["] == [f"[{n}/6]" for n in range(1, 7)] * 2
