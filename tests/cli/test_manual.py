"""Follows the manual's pages, with each command as it is typed there.

Only the surroundings are changed: the files are tiny stand-ins, the networks are shallow, and conf/ is a copy
with short schedules.
"""

import re
import shutil
import subprocess
import threading
import tomllib
from dataclasses import replace
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest
import torch
from manual_pages import BLOCK, PAGES, anchors, blocks, commands, tables
from manual_stand_ins import Scanner, write_short_conf
from review_support import act, box
from support import CHECKOUT, command, read_json

from nodescout import load_model
from nodescout.models.densenet import DenseNet
from nodescout.results.review_file import Drawn, Judged
from nodescout.review.server import ReviewServer
from nodescout.training.tumor_proposals import surest_places

# Each list is followed in one folder, since later pages use the files of earlier ones.
SCREENING = "README.md", "screening.md", "inputs.md", "detection.md"
TRAINING = "training.md", "experiments.md", "extending.md", "results.md"
PAPERS = ("papers.md",)
# By how they begin. Their targets, extras and options are still checked.
NOT_RUN = {
    "pip install": "it needs the network",
    "aws s3 sync": "it downloads terabytes",
    "make": "its targets install, download, or run these tests or long benchmarks",
    "python benchmarks/": "it needs the reference data, and takes long",
    "nodescout train model=timm model.backbone=resnet18": "it downloads the backbone",
}


def is_run(words):
    return not " ".join(words).startswith(tuple(NOT_RUN))


def page_named(name):
    return next(page for page in PAGES if page.name == name)


@pytest.fixture(scope="module")
def scanner(tmp_path_factory):
    return Scanner(tmp_path_factory.mktemp("drawings"))


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Follows pages in the test's folder: writes their tables, then runs their commands and programs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nodescout.cli.main.CONF", write_short_conf(tmp_path / "short_conf"))
    monkeypatch.setattr("nodescout.training.calibration.MIN_BENIGN_MM2", 0.1)
    monkeypatch.setattr(DenseNet.__init__, "__defaults__", ((1, 1), 4, 8))
    monkeypatch.setattr("nodescout.training.tumor_proposals.surest_places", highest_places)
    monkeypatch.setattr(ReviewServer, "open_in_browser", review_and_stop)

    def follow_pages(names):
        for page in map(page_named, names):
            for name, text in tables(page).items():
                (tmp_path / name).write_text(text)
            for words in filter(is_run, commands(page)):
                if words[0] == "export":
                    monkeypatch.syspath_prepend(words[1].removeprefix("PYTHONPATH="))
                else:
                    assert words[0] == "nodescout"
                    assert command(*words[1:]) == 0, f"{page.name}: {' '.join(words)}"
            for program in blocks(page, "python"):
                exec(program, {})

    return follow_pages


def highest_places(samples, *limits):
    """Proposals of tumour, whether or not the starter knows drawn tumour for what it is."""
    return surest_places(replace(samples, scores=samples.scores - samples.scores.min() + 1), *limits)


def review_and_stop(server):
    """Stands in for the reader: opens the page, and marks slides a and b if they are there."""

    def open_page():
        try:
            browser = build_opener(HTTPCookieProcessor(), ProxyHandler({}))
            browser.open(server.address, timeout=30).close()
        finally:
            server.stop()

    if Path("results/a").exists():
        act(Path("results/a"), Drawn, outline=box(300, 250, 400, 350))
        act(Path("results/b"), Judged, verdict="rejected", outline=box(300, 250, 400, 350))
    threading.Thread(target=open_page).start()


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_screening_ends_in_stages_figures_and_adapted_models(follow, scanner, tmp_path):
    scanner.write_laboratory(tmp_path, [f"slides/{name}.svs" for name in "abc"])
    follow(SCREENING)
    assert {"P1", "P2"} <= set(re.findall(r"\w+", (tmp_path / "results/patients.csv").read_text()))
    assert read_json(tmp_path / "evaluation/metrics.json")["tumor"]["graded"] == 2
    assert read_json(tmp_path / "adapted/a/summary.json")["weights"]["path"].endswith(
        "my_lab/model.nodescout"
    )
    assert {"a", "b"} <= {name[0] for name in load_model("runs/taught").spec.trained_on.values()}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:no signature")
def test_training_ends_in_models_that_detect(follow, scanner, tmp_path):
    scanner.write_laboratory(
        tmp_path, [*(f"slides/{name}.svs" for name in "abcde"), "lab/f.svs", "lab/g.svs"]
    )
    shutil.copytree(CHECKOUT / "examples", tmp_path / "examples")
    pooled = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 2))
    torch.onnx.export(pooled, torch.zeros(1, 3, 32, 32), "net.onnx", dynamo=False)
    torch.jit.script(pooled).save("torchscript_model.pt")
    follow(TRAINING)
    assert "runs/scout" in read_json(tmp_path / "results/e/summary.json")["weights"]["path"]
    assert read_json(tmp_path / "guided/c/summary.json")["scout"]["starter"]
    assert (tmp_path / "runs/sweep/comparison.csv").read_text().count("\n") == 3


def test_the_papers_end_in_froc_and_kappa(follow, scanner, tmp_path):
    scanner.write_camelyon16(tmp_path / "C16")
    scanner.write_camelyon17(tmp_path / "C17")
    follow(PAPERS)
    assert load_model("runs/t2/3").spec.views == load_model("runs/full").spec.views
    assert read_json(tmp_path / "runs/t3/filter/metrics.json")["slides"] == 2
    assert read_json(tmp_path / "runs/kappa/metrics.json")["patients"] == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_is_run_or_at_least_exists(page, monkeypatch):
    monkeypatch.chdir(CHECKOUT)
    assert {kind for kind, _ in BLOCK.findall(page.read_text())} <= {"sh", "python", "csv", "text"}
    for words in commands(page):
        if is_run(words):
            assert page.name in SCREENING + TRAINING + PAPERS
        elif words[0] == "nodescout":
            assert command(*words[1:], "--help") == 0
        elif words[0] == "make":
            subprocess.run(["make", "--dry-run", *words[1:]], check=True, capture_output=True)
        elif words[0] == "python":
            script = Path(words[1]).read_text()
            assert all(f'"{word}"' in script for word in words if word.startswith("--"))
        elif words[0] == "pip":
            extras = tomllib.loads(Path("pyproject.toml").read_text())["project"]["optional-dependencies"]
            assert set(re.findall(r"\w+", words[2])) <= extras.keys()


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_code_names_only_pages_that_exist():
    files = [CHECKOUT / "Makefile", *CHECKOUT.glob("conf/**/*.yaml")]
    files += [
        path
        for top in ("src", "examples", "recipes", "benchmarks")
        for path in CHECKOUT.glob(f"{top}/**/*.py")
    ]
    named = {
        name for path in files for name in re.findall(r"docs/(\S+\.md)", path.read_text(encoding="utf-8"))
    }
    assert named
    assert named <= {page.name for page in PAGES}
