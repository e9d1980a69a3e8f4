"""The `nodescout` command, which the three root scripts also run."""

import atexit
import gc
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from nodescout.cli.interrupts import ending_on_ctrl_c
from nodescout.core.errors import NodeScoutError
from nodescout.core.extras import explain_missing_extra, require_installed
from nodescout.version import __version__

COMMANDS = {
    "train": "train a patch model, or fit a later stage to one",
    "detect": "find metastases on a slide or a cohort",
    "review": "confirm, correct and sign off results, in your browser",
    "evaluate": "score results or a model against the truth",
    "prepare": "cut the training shards, without training",
    "mine": "add a model's worst false alarms to the training shards",
    "export": "turn a checkpoint into a saved model, or a model into ONNX",
    "import": "turn an ONNX or WSInfer patch classifier into a saved model",
    "dashboard": "build the ablation dashboard in Weights & Biases",
}
MODULES = {"import": "import_model"}  # where a command's own name will not do
NEED_TORCH = "train", "mine", "export"
OBJECTS_BETWEEN_COLLECTIONS = 20_000
# torch puts this before the message of an error that a loader's worker raised.
WORKERS_TRACEBACK = re.compile(r"\ACaught \w+ in DataLoader worker.*\nnodescout\.[\w.]+: ", re.DOTALL)
PACKAGE = Path(__file__).resolve().parents[1]
CONF = (
    PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"
)  # a wheel, or a checkout


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command in ("-h", "--help"):
        lines = (f"  {name:10} {about}" for name, about in COMMANDS.items())
        print(
            "usage: nodescout COMMAND [key=value ...]\n",
            *lines,
            "\nEach command has its own --help.",
            sep="\n",
        )
    elif command == "--version":
        print(__version__)
    elif command in COMMANDS:
        del sys.argv[1]
        run(command)
    else:
        sys.exit(_report(f"There is no command {command!r}. Choose from {', '.join(COMMANDS)}.", 2))


@ending_on_ctrl_c()
def run(command: str) -> None:
    """Runs a command on `sys.argv`. Bad input ends in one line; only a fault of ours shows a traceback."""
    # Libraries make many objects and no garbage. Searching them, at the start and at exit, takes 0.2 s.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)

    import hydra

    from nodescout.cli.arguments import quote_paths
    from nodescout.cli.sweeps import check_parts, from_sweep_agent

    failures: list[tuple[str, int]] = []
    launcher = os.getpid()

    def job(config: object) -> None:
        # Each job reports its own failure, so one bad job does not stop a sweep.
        with _reporting(command, failures), explain_missing_extra(f"This {command} command"):
            if command in NEED_TORCH:
                require_installed("torch", f"nodescout {command}")
            # After parsing, so that mistakes fail at once.
            import_module(f"nodescout.cli.{MODULES.get(command, command)}").run(config)
        if failures and os.getpid() != launcher:
            raise NodeScoutError(failures[0][0])

    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises, and prints nothing itself
    sys.argv[1:] = quote_paths(from_sweep_agent(sys.argv[1:]))
    with _reporting(command, failures):
        if {"-h", "--help"} & set(sys.argv):
            from nodescout.cli.help_text import help_text

            print(help_text(CONF, command, sys.argv[1:]))
            return
        check_parts(sys.argv[1:])
        hydra.main(str(CONF), command, version_base="1.3")(job)()
    if failures:
        sys.exit(max(status for _, status in failures))


@contextmanager
def _reporting(command: str, failures: list[tuple[str, int]]) -> Iterator[None]:
    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException

    from nodescout.cli.arguments import explain

    logger = logging.getLogger("nodescout")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it logs what we then report ourselves
    try:
        yield
        return
    except NodeScoutError as error:
        message, status = WORKERS_TRACEBACK.sub("", str(error)).strip(), 1
    except (HydraException, OmegaConfBaseException) as error:
        message, status = explain(error, CONF, command, sys.argv), 2
    except OSError as error:
        message, status = f"{error.filename}: {error.strerror}." if error.filename else str(error), 1
    failures.append((message, _report(message, status)))


def _report(message: str, status: int) -> int:
    print("error:", " ".join(message.split("\n")), file=sys.stderr)
    return status
