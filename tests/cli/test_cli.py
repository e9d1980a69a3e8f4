import os
import re
import shutil
import subprocess
import sys

import pytest
from hydra import compose, initialize_config_dir
from support import CHECKOUT, TINY_DMC, command, read_json, small_demo

from nodescout import DetectionSettings
from nodescout.cli.config import build, detection_settings
from nodescout.cli.main import COMMANDS, CONF

CHOICES = [
    f"{path.parent.name}={path.stem}"
    for path in sorted(CONF.glob("*/*.yaml"))
    if path.parent.name != "shared"
]
REQUIRED = {
    "data=camelyon16": ["data.root=x"],
    "data=camelyon17": ["data.root=x"],
    "data=shards": ["data.url=x"],
    "data=reviews": ["data.results=x"],
    "experiment=starter_scout": ["data.root=x"],
    "experiment=starter_dmc": ["data.root=x"],
    "tissue=mask": ["tissue.path=."],
    "tissue=region": ["tissue.path=."],
    "data=mix": ["data.path=x"],
    "experiment=starter_scout_slides": ["data.path=x"],
    "data=csv": ["data.path=x"],
    "data=folder": ["data.root=x", "data.mpp=1"],
}


def config_of(name, *overrides):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return compose(name, list(overrides))


@pytest.mark.parametrize("choice", CHOICES)
def test_every_choice_of_every_group_builds(choice):
    config = config_of("mine", choice, *REQUIRED.get(choice, ()))
    for group in config:
        if hasattr(config[group], "_target_"):
            assert type(build(config, group)).__name__ == config[group]._target_.rpartition(".")[2]


def test_the_commands_defaults_are_the_apis():
    assert (
        detection_settings(config_of("detect"))
        == detection_settings(config_of("train"))
        == DetectionSettings()
    )


def test_experiments_pin_the_papers_settings():
    config = config_of("train", "experiment=table2_dmc_lgm", "data=camelyon16")
    assert (config.trainer.max_epochs, config.loss.lgm_weight, config.sampler.cover_tissue) == (
        80,
        0.001,
        False,
    )
    assert not any(vars(build(config, "augment")).values())
    assert config.tissue._target_.endswith("PaperTissue")
    assert config_of("detect", "experiment=table3_hashi30").sampler.rounds == 30
    config = config_of("train", "model=conv_densenet", "data=camelyon17")
    assert config.loss.lgm_weight == 0
    assert not any(vars(build(config, "augment")).values())
    assert [config.optimizer[key] for key in ("name", "learning_rate", "drop_every", "weight_decay")] == [
        "sgd",
        0.1,
        10,
        1e-4,
    ]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_common_uses(name, capsys):
    assert not command(name, "--help")
    assert re.search(rf"(python {name}\.py|nodescout {name}) \w", capsys.readouterr().out)


def test_help_explains_the_options_of_the_chosen_groups(capsys):
    own = "--config-dir", CHECKOUT / "examples/conf", "loss=focal"
    assert not command("train", "model=densenet40", "data=reviews", "seed=7", *own, "--help")
    shown = capsys.readouterr().out
    assert re.search(r"model=densenet40 .*scout.*\n +Single-view DenseNet-40 at 20x", shown)
    assert re.search(r"min_tumor_share: 0.5 +# of a view", shown)  # from the file that it builds on
    assert re.search(r"epoch_size: 1280 +# raise it", shown)  # the later of two comments
    assert re.search(r"seed: 7 +# ", shown)
    assert "gamma: " in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("detect", "Pass slide="),
        ("detect slide=absent.tif", "absent.tif does not exist"),
        ("detect slide=notes.svs weights=notes.svs", "not a NodeScout patch model"),
        ("detect slide=notes.svs weights=MODEL", "not a slide or an image"),
        ("detect slide=notes.svs weights=MODEL mpp=abc", "mpp=abc is not a number"),
        ("detect slide=SLIDE weights=MODEL out=notes.svs", "notes.svs"),
        ("detect slid=a.tif", "no option slid=. Choose from .*slide"),
        ("detect sampler=hashy", "no sampler=hashy. Choose from adaptive, auto, grid, hashi, scout"),
        ("detect sampler=grid sampler.stride=3", "Choose from sampler.stride_um"),
        ("detect sampler.max_rounds=many", "sampler.max_rounds: .*many"),
        ("detect sampler.max_rounds=0", "sampler.max_rounds must be above 0"),
        ("detect seed=-1", "seed must be"),
        ("detect a.tif", "key=value"),
        ("detect experiment=table2_dmc", "for training"),
        ("train data=camelyon16", "Pass data.root="),
        ("train data=camelyon16 data.root=.", "holds no slides"),
        ("train data=folder data.root=. data.mpp=1", "no normal/ or tumor/"),
        ("train data=csv data.path=notes.svs", "notes.svs, line 1"),
        ("train model=slide_filter", "Pass weights="),
        ("train model=timm model.backbone=resnet19", "no model named 'resnet19'"),
        ("train model.size_px=4", "cannot take views of 4 px"),
        ("train resume=notes.svs", "not a checkpoint"),
        ("train cache=null", "Pass cache="),
        ("train trainer.num_nodes=2", "srun or torchrun"),
        ("train data=shards data.url=.", "gives no manifest.json"),
        ("detect -m parts=2 part=0,1 seed=1,2", "only part= can be swept"),
        ("detect slide=SLIDE parts=2 part=2", "merge, or 0 to 1"),
        ("detect slide=SLIDE weights=MODEL sampler=scout", "needs a scout"),
        ("detect slide=SLIDE weights=MODEL scout=starter sampler=grid", "needs sampler=auto"),
        ("train loader.workers=-1", "negative"),
        ("evaluate task=camelyon16 predictions=. annotations=. mpp=null", "not a number"),
        ("train trainer.max_epochs=0", "above 0"),
        ("train trainer.accelerator=abacus", "abacus"),
        ("evaluate", "Pass task= one of"),
        ("evaluate task=camelyon16 predictions=absent annotations=.", "absent"),
        ("evaluate task=compare runs=.", "holds no metrics.json"),
        ("dashboard", "wandb login"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(
    trained, tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NETRC", os.devnull)
    monkeypatch.delenv("WANDB_API_KEY", raising=False)
    (tmp_path / "notes.svs").write_text("not a slide")
    paths = {
        "weights=MODEL": f"weights={trained / 'run'}",
        "slide=SLIDE": f"slide={trained / 'slides/test/demo_202.tif'}",
    }
    assert command(*(paths.get(word, word) for word in arguments.split())) in (1, 2)
    assert re.fullmatch(f"error: [^\n]*{message}[^\n]*\n", capsys.readouterr().err)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.svs"]


def test_paths_are_taken_as_the_shell_passes_them(trained, tmp_path):
    name = "née (1), a=b #2 [x] 'q' ${y} 切片"
    slide = shutil.copy(trained / "slides/test/demo_202.tif", tmp_path / f"{name}.tif")
    assert (
        command(
            "detect", f"slide={slide}", f"weights={trained / 'run'}", f"out={tmp_path / name}", "sampler=grid"
        )
        == 0
    )
    assert read_json(tmp_path / name / name / "summary.json")["slide"] == str(slide)


def test_no_command_reaches_for_the_network(trained, tmp_path):
    """With an empty home and none of the libraries' switches set, in a namespace that has no network."""
    tracer = [
        "unshare",
        "-rn",
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
        "-o",
    ]
    if (
        not shutil.which("unshare")
        or subprocess.run([*tracer, os.devnull, "true"], capture_output=True).returncode
    ):
        pytest.skip("needs strace, and unshare with network namespaces")
    quick = "trainer.max_epochs=1", "loader.epoch_size=16", "loader.valid_size=16", "wandb.mode=auto"
    test_slides = trained / "slides/test"
    steps = [
        ["train", *small_demo(trained), *TINY_DMC, *quick, "out=run"],
        ["detect", f"slide={test_slides / 'demo_200.tif'}", "weights=run", "sampler=grid"],
        ["evaluate", "task=camelyon16", "predictions=results", f"annotations={test_slides}"],
    ]
    environment = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1"}
    (tmp_path / "home").mkdir()
    for name, *overrides in steps:
        script = [sys.executable, CHECKOUT / f"{name}.py", *overrides]
        subprocess.run(
            [*tracer, "calls", *script], cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, check=True
        )
        calls = (tmp_path / "calls").read_text()
        assert "exited with 0" in calls
        assert "AF_INET" not in calls
    assert list(tmp_path.glob("run/wandb/offline-run-*"))
