"""Builds the folder of reference data from public GitHub repositories, and checks it against checksums.

    python -m recipes.reference_data data
    python -m recipes.reference_data extra --only starter

It downloads each repository once, at a fixed commit, and takes only data from it. Files that are already
in the folder are kept, and checked.

It fetches about 2 GB and writes about 1 GB. Stitching the largest slide takes over 3 GB of memory.
`reference_files/` names each file's repository and commit.

- `pcam/{train,valid,test}.zip`: 19,171, 2,907 and 1,473 PatchCamelyon tiles from the official splits: 96 px
  at 0.972 mpp, in `normal/` and `tumor/`.
- `pcam/more_train.csv`, `.zip`: 11,580 more tiles, from Kaggle's edition. Their slides are unknown.
- `atlas/`: Four real slides from the Pathology Atlas, at 0.7 to 1 mpp: lymph nodes with adenocarcinoma
  (`venous-invasion`), fat necrosis, spleen, and breast cores with lobular carcinoma. They have no outlines,
  and the first two's mpp is an estimate.
- `patches_40x.zip`: 708 normal and 88 tumour CAMELYON16 patches of 256 px. They may come from test slides.
- `regions_10x/`: 32 CAMELYON regions of 512 px, with coarse masks.
- `regions_40x/`: Regions from four CAMELYON17 centres, a node's edge, and three BCSS regions with masks.
- `camelyon16/`: Outlines and lesion masks of tumor_001 to tumor_110, labels, slide sizes, and another team's
  heatmap features.
- `camelyon17/`: Slide grades and patient stages, other teams' heatmap features, and four heatmaps.
- `slide_formats/`, `annotation_formats/`: Other projects' test files.

What is not rebuilt exactly:

- `nodes/`: Cannot be rebuilt. These three lymph-node slides are from the Pathology Atlas, but their
  repositories are not recorded. Figures measured on them cannot be repeated from public sources.
- `camelyon16/tumor_001_level5.tif`: Not rebuilt. It is level 5 of CAMELYON16's `tumor_001.tif`.
- `lab_files/`: Cannot be rebuilt. They were made for this project, and are not published.
- `pcam/more_train.csv`, `.zip`: Exact with `--tile-list`. Without it, the recipe takes every labelled tile
  that repeats none in the three splits: up to 12,437, among which are 11,549 of the original 11,580.
- `atlas/`, the regions that are re-encoded, and their masks: Exact with OpenCV 5.1, tifffile 2026.3.3 and
  imagecodecs 2026.3.6. Other versions may give other bytes, which the recipe reports as approximate.

The recipe has been checked on local clones of the sources, for every file but three of the atlas slides.
Fetching has run only against a local repository, and the choice of tiles without --tile-list only with a
stand-in for Kaggle's labels.

The README gives the data's credits and licences. The recipe reads third parties' copies. Heatmaps, features
and test files are under their own repositories' terms.
"""

import argparse
import hashlib
import subprocess
import sys
import zipfile
from pathlib import Path

from nodescout.core.files import atomic
from recipes.reference_files.clones import Clones
from recipes.reference_files.steps import CANNOT_REBUILD, Step, all_steps

CHECKSUMS = Path(__file__).with_suffix(".sha256")
STARTER = "atlas/", "pcam/more_train.zip"  # what the starter learns from, beside pcam/train.zip


def checksum(path: Path) -> str:
    """SHA-256. Of a zip, that of its members' names and content, which no compressor's version changes."""
    if path.suffix != ".zip":
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    result = hashlib.sha256()
    with zipfile.ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            result.update(name.encode() + hashlib.sha256(archive.read(name)).digest())
    return result.hexdigest()


def read_checksums() -> dict[str, str]:
    return {name: value for value, name in map(str.split, CHECKSUMS.read_text().splitlines())}


def build(out: Path, steps: dict[str, Step], checksums: dict[str, str], clones: Clones) -> int:
    """Makes the files that `out` lacks, checks them all, and returns how many failed."""
    exact = failed = 0
    for name, step in steps.items():
        try:
            if not (out / name).exists():
                content = step.content(clones)
                with atomic(out / name) as draft:
                    draft.write_bytes(content)
            matches = checksum(out / name) == checksums[name]
        except (OSError, subprocess.CalledProcessError, zipfile.BadZipFile) as error:
            print(f"Failed: {name}: {error}")
            failed += 1
            continue
        if matches:
            exact += 1
        elif step.may_differ:
            print(f"Approximate: {name} misses its checksum: {step.may_differ}.")
        else:
            print(f"Failed: {name} misses its checksum. Delete it, and it will be built again.")
            failed += 1
    print(f"{exact} of {len(steps)} files match their checksums, and {failed} failed.")
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path, help="the folder to fill")
    parser.add_argument(
        "--only", nargs="+", metavar="PREFIX", help=f"paths that start so; starter means {' '.join(STARTER)}"
    )
    parser.add_argument("--repositories", type=Path, help="clones, as OWNER/NAME; default: OUT/.repositories")
    parser.add_argument("--offline", action="store_true", help="download nothing")
    parser.add_argument(
        "--tile-list", type=Path, help="an existing more_train.csv, to take exactly its tiles"
    )
    options = parser.parse_args()

    prefixes = tuple(
        each for word in options.only or [""] for each in (STARTER if word == "starter" else [word])
    )
    steps = {name: step for name, step in all_steps(options.tile_list).items() if name.startswith(prefixes)}
    for name, reason in CANNOT_REBUILD.items():
        if name.startswith(prefixes):
            print(f"Cannot be rebuilt: {name}: {reason}.")
    if not steps:
        parser.error("no file that can be built starts with that.")
    with Clones(options.repositories or options.out / ".repositories", options.offline) as clones:
        sys.exit(bool(build(options.out, steps, read_checksums(), clones)))


if __name__ == "__main__":
    main()
