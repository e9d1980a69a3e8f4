"""Compares the scout's pixels, as they are read, with level 0 decoded in full and shrunk to its area means.

python -m benchmarks.reading DATA WORK

The slides are real regions at 40x, joined and written as scanners write: with levels four times apart.
Times are the processor's, for each of the scout's tiles.

In one run on two AVX2 cores, with an earlier starter's log-odds. The filters were chosen on five of the seven
regions. Sharpness is the mean Laplacian, against the reference's.

    Slide                   Times faster  Sharpness  Mean difference  Shift of the top 5%
    JPEG, 0.25 mpp          9.5           0.90       0.59             +0.67
    The same, uncompressed  16            0.92       0.25             +0.02
    JPEG, 0.5 mpp           1.2           1.00       0.09             -0.11
    JPEG, 0.7 mpp           1.6           1.01       0.09             -0.02
    JPEG 2000, 0.25 mpp     3.8           0.91       0.27             +0.01
    JPEG 2000, 0.5 mpp      1.8           1.01       0.09             0.00

The first row's shift comes from the compression of the file's own smaller level, as the second row shows.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from PIL import Image

from nodescout import EngineChoice, Slide, load_model, open_slide
from nodescout.core.geometry import Box, Pixels
from nodescout.engines.dense import PX_PER_CELL, RIM_CELLS, TILE_CELLS
from nodescout.engines.engine import Engine

REGION_PX, TILE_PX = 2048, TILE_CELLS * PX_PER_CELL
CODECS: dict[str, dict[str, Any]] = {
    "Uncompressed": {},
    "JPEG": {"compression": "jpeg", "compressionargs": {"level": 85}},
    "JPEG 2000": {"compression": "jpeg2000", "compressionargs": {"level": 40, "reversible": False}},
}
# The resolutions that each file is opened with, by how many times smaller it is than the regions.
RESOLUTIONS = {1: (0.25, 0.263), 2: (0.5, 0.504, 0.7)}


def joined_regions(data: Path) -> Pixels:
    """Seven regions of nodes and tumours, of which two come twice."""
    paths = [path for kind in ("bcss", "centre") for path in sorted(data.glob(f"regions_40x/{kind}*.jpg"))]
    corners = [np.asarray(Image.open(path))[:REGION_PX, :REGION_PX] for path in paths] * 2
    return np.vstack([np.hstack(corners[start : start + 3]) for start in (0, 3, 6)])


def write_slide(path: Path, regions: Pixels, factor: int, codec: str) -> None:
    with tifffile.TiffWriter(path) as tiff:
        for downsample in 1, 4, 16:
            scale = 1 / (factor * downsample)
            level = cv2.resize(regions, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            tiff.write(
                level, tile=(256, 256), subfiletype=int(downsample > 1), metadata=None, **CODECS[codec]
            )


def as_read(slide: Slide, row: int, column: int) -> Pixels:
    return slide.read_cells(row, column, TILE_CELLS, TILE_CELLS, PX_PER_CELL)


def in_full(slide: Slide, row: int, column: int) -> Pixels:
    box = Box(*(cells * slide.grid.cell_px for cells in (column, row, TILE_CELLS, TILE_CELLS)))
    return cv2.resize(slide.source.read(0, box)[0], (TILE_PX, TILE_PX), interpolation=cv2.INTER_AREA)


def timed(read: Callable[[Slide, int, int], Pixels], path: Path, mpp: float) -> tuple[Pixels, float]:
    """All the slide's tiles, and the milliseconds that each took."""
    with open_slide(path, mpp) as slide:
        starts = range(0, slide.grid.shape[0] - TILE_CELLS, TILE_CELLS - 2 * RIM_CELLS)
        start = time.process_time()
        tiles = [read(slide, row, column) for row, column in product(starts, starts)]
        return np.stack(tiles), 1000 * (time.process_time() - start) / len(tiles)


def sharpness(tiles: Pixels) -> float:
    return float(np.mean([np.abs(cv2.Laplacian(tile[..., 1], cv2.CV_16S)).mean() for tile in tiles]))


def compared(engine: Engine, path: Path, mpp: float) -> str:
    (ours, our_ms), (full, full_ms) = map(partial(timed, path=path, mpp=mpp), (as_read, in_full))
    scores, expected = (np.ravel([engine(tile[None, None]) for tile in tiles]) for tiles in (ours, full))
    errors = scores - expected
    top_shift = errors[expected > np.quantile(expected, 0.95)].mean()
    return (
        f"{our_ms:.0f} | {full_ms / our_ms:.1f} | {np.abs(ours - full.astype(int)).mean():.1f} "
        f"| {sharpness(ours) / sharpness(full):.2f} | {np.abs(errors).mean():.2f} | {top_shift:+.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    options = parser.parse_args()
    cv2.setNumThreads(0)
    options.work.mkdir(parents=True, exist_ok=True)
    regions, engine = joined_regions(options.data), EngineChoice().open(load_model(), tile_px=TILE_PX)
    print("| Slide | ms | Times faster | Grey levels | Sharpness | Log-odds | Shift of the top 5% |")
    print("|---" * 7 + "|")
    for codec, factor in product(CODECS, RESOLUTIONS):
        path = options.work / f"{codec} {factor}.tif"
        if not path.exists():
            write_slide(path, regions, factor, codec)
        for mpp in RESOLUTIONS[factor]:
            print(f"| {codec}, {mpp} mpp | {compared(engine, path, mpp)} |", flush=True)


if __name__ == "__main__":
    main()
