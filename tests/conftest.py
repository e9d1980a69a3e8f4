import gc
import logging
import os
import shutil
from pathlib import Path

os.environ["WANDB_MODE"] = "offline"  # a developer who is logged in must not upload test runs
# torch's threads spin while they wait, so two workers with two each stall one another. Their number also
# sets the order of its sums, and with that the weights that a seed gives. It is read when torch is imported.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from filelock import FileLock
from support import SMALL_DMC, command, small_demo

from nodescout.models.saved import load_model

# The order in which workers take files. One builds `trained` for the first, while the other runs the next
# ones, which do without it. Slow files go before the rest, so that the workers finish together.
FIRST = (
    "tests/training/test_training.py",
    *("tests/cli/test_release_0_1.py", "tests/cli/test_light_install.py", "tests/data/"),
    *("tests/recipes/", "tests/slides/", "tests/evaluation/"),
    # These need `trained`.
    *("tests/training/", "tests/cli/", "tests/detection/"),
)


def pytest_configure():
    gc.set_threshold(50_000)  # with torch loaded, a full collection takes half a second


def pytest_addoption(parser):
    parser.addoption(
        "--trained",
        type=Path,
        metavar="DIR",
        help="keep the tests' small trained model in DIR, and use it again in later runs",
    )


def pytest_collection_modifyitems(items):
    def place(item):
        return next((n for n, start in enumerate(FIRST) if item.nodeid.startswith(start)), len(FIRST))

    items.sort(key=place)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real data, which is not part of the repository."""
    if not os.environ.get("NODESCOUT_REFERENCE_DATA"):
        pytest.skip("NODESCOUT_REFERENCE_DATA is not set")
    return Path(os.environ["NODESCOUT_REFERENCE_DATA"]).resolve()


@pytest.fixture(scope="session")
def reference_file(reference_data):
    """Finds a file that recipes/reference_data.py cannot build, and skips the test if it is missing."""

    def find(name):
        if not (reference_data / name).exists():
            pytest.skip(f"the reference data lacks {name}, which cannot be rebuilt from public sources")
        return reference_data / name

    return find


@pytest.fixture(scope="session")
def trained(request, tmp_path_factory):
    """A folder with small demo slides, their shards, and a small DMC trained on them in `run`.

    The first worker to need it builds it, and each gets a copy of its own.
    """
    base = tmp_path_factory.getbasetemp()
    of_all_workers = base.parent if hasattr(request.config, "workerinput") else base
    shared = (request.config.getoption("trained") or of_all_workers / "shared").absolute()
    root = shared / "trained"
    with FileLock(shared / "trained.lock"):
        if not (root / "run/metrics.json").exists():
            shutil.rmtree(root / "run", ignore_errors=True)  # of a build that was stopped
            schedule = "trainer.max_epochs=8", "trainer.precision=32-true"  # alike on every CPU
            assert command("train", *small_demo(root), *SMALL_DMC, *schedule, f"out={root / 'run'}") == 0
    return shutil.copytree(root, base / "trained")


@pytest.fixture(scope="session")
def model(trained):
    return load_model(trained / "run")


@pytest.fixture(autouse=True)
def plain_logging(caplog):
    """A command gives the log a handler of its own, which would hide it from the next test's `caplog`."""
    logger = logging.getLogger("nodescout")
    logger.handlers, logger.propagate = [], True
    caplog.handler.setLevel(logging.NOTSET)  # quieting NNCF quiets every handler on its logger, pytest's too
