"""Installs a peer in an environment of its own, and finds its fastest settings."""

import json
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from race import CHECKOUT, Command, run

# They cannot share an environment.
REQUIREMENTS = {
    "tiatoolbox": ["tiatoolbox==2.1.3"],
    "lazyslide": ["lazyslide==0.13.0", "torch==2.14.1", "torchvision==0.29.1"],
}
CHOICES = "--batch", 4, 16, 64, "--workers", 0, 2


@dataclass
class Peer:
    name: str
    work: Path

    def on(self, slide: Path, network: str, small: Path) -> Command:
        """Its command, with the batch size and workers that were fastest on a `small` slide of that kind."""
        start = self._python, CHECKOUT / "benchmarks/baselines/peers.py", self.name, network
        chosen = small.with_name(f"{small.stem}, {self.name}, {network}.json")
        if not chosen.exists():
            chosen.write_text(run((*start, small, *CHOICES), self.work / "runs/trial").last_line)
        best = json.loads(chosen.read_bytes())
        return *start, slide, "--batch", best["batch"], "--workers", best["workers"]

    @cached_property
    def _python(self) -> Path:
        home = self.work / self.name
        if not (home / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run([home / "bin/pip", "install", "--quiet", *REQUIREMENTS[self.name]], check=True)
            (home / "installed").touch()
        # This brings its files into the page cache, as its one timed run could not.
        subprocess.run([home / "bin/python", "-c", f"import {self.name}, torchvision"], check=True)
        return home / "bin/python"
