"""Composite slides: real lesion outlines filled with real PatchCamelyon tiles, by composite_slide.py.

They have seams and no true 40x detail. They serve for speed and plumbing, and give no CAMELYON result.
"""

import argparse
import subprocess
import sys
import zipfile
from pathlib import Path


def parser_for(description: str | None, work_help: str | None = None) -> argparse.ArgumentParser:
    """A parser for the data and work folders, made absolute because commands run elsewhere."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    for name, about in ("data", "the reference data"), ("work", work_help):
        parser.add_argument(name, type=lambda text: Path(text).resolve(), help=about)
    return parser


def composite(data: Path, slide: Path, tiles: str, outlines: int | None, seed: int, *options: object) -> Path:
    """Writes `slide`, unless it is there. `tiles` is a split, and `outlines` a CAMELYON16 slide's number."""
    if not slide.with_name(f"{slide.stem}_tissue.png").exists():  # the tool writes this after the slide
        command = [
            sys.executable,
            Path(__file__).with_name("composite_slide.py"),
            slide,
            "--seed",
            seed,
            *options,
        ]
        if outlines:
            with zipfile.ZipFile(data / "camelyon16/annotations.zip") as archive:
                annotation = archive.extract(f"tumor_{outlines:03}.xml", slide.parent / ".outlines")
            command += ["--annotation", annotation]
        subprocess.run([*map(str, command), "--tiles", data / f"pcam/{tiles}.zip"], check=True)
    return slide


def yardstick(data: Path, work: Path) -> Path:
    """The slide that speed is measured on: 97,792 x 221,184 px, with 150 mm2 of tissue."""
    return composite(data, work / "yardstick/tumor_011.tif", "valid", 11, 1, "--container", "generic")


def philips(data: Path, work: Path) -> Path:
    """A slide with as much tissue, a third of it tumour, in the container that CAMELYON16 uses."""
    return composite(data, work / "philips/tumor_009.tif", "valid", 9, 9)
