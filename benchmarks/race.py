"""Timing whole processes in turn."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
RUNS, PATIENCE_S = 3, 60  # a command is not run again once it has taken this long in all
Command = Sequence[object]


@dataclass
class Timing:
    runs: list[float] = field(default_factory=list)
    peak_gb: float = 0.0
    last_line: str = ""

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs)

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s ({len(self.runs)})"


def script(name: str, *arguments: object) -> Command:
    return sys.executable, CHECKOUT / name, *arguments


def nodescout(*arguments: object) -> Command:
    return Path(sys.executable).with_name("nodescout"), *arguments


def run(command: Command, folder: Path, timing: Timing | None = None) -> Timing:
    """In `folder`, which is emptied first so that no earlier result is reused."""
    timing = timing or Timing()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([*map(str, command)], cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        timing.runs.append(time.perf_counter() - start)
        output.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()[-3000:]}")
        timing.last_line = output.read().strip().rpartition("\n")[2]
    timing.peak_gb = max(timing.peak_gb, usage.ru_maxrss / 1e6)
    return timing


def race(commands: Mapping[str, Command], folder: Path, runs: int = RUNS) -> dict[str, Timing]:
    """Each leaves its last run's files in `folder/<name>`."""
    timings = {name: Timing() for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            if sum(timings[name].runs) < PATIENCE_S:
                run(command, folder / name, timings[name])
    return timings


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
