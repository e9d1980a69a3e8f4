"""Times whole processes, taking turns between them."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
RUNS, PATIENCE_S = 3, 20  # a command that takes longer is not run again
Command = Sequence[object]
# A child's peak memory starts at its parent's, so a small process starts each command and measures it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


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
    """Runs a command in `folder`, which is emptied first so that no earlier result is reused."""
    timing = timing or Timing()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    os.sync()  # or this run would wait on the last one's files
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *map(str, command)], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-3000:]}")
    *output, figures = ["", *done.stdout.splitlines()]
    seconds, peak_kb = map(float, figures.split())
    timing.runs.append(seconds)
    timing.peak_gb, timing.last_line = max(timing.peak_gb, peak_kb / 1e6), output[-1]
    return timing


def race(commands: Mapping[str, Command], folder: Path, runs: int = RUNS) -> dict[str, Timing]:
    """Times the commands in turn. Each leaves its last run's files in `folder/<name>`."""
    timings = {name: Timing() for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            if max(timings[name].runs, default=0) < PATIENCE_S:
                run(command, folder / name, timings[name])
    return timings


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
