"""Writes a slide's result folder.

- `heatmap.tif`, `tissue.tif` and `quality.tif` are tiled pyramids of bytes over the whole frame, at about 7.8
  um a pixel, which OpenSlide opens.
- `scout.tif` has the scout's log-odds before smoothing, at half that resolution, as float16 with NaN on
  glass.
- `samples.csv` has each point's `x`, `y`, `round`, `score`, and `probability` after any slide filter.

A folder that has a summary is whole, since that is moved in last. If a slide that had a result fails, its old
summary becomes `summary.earlier.json`. A file of the user's that is in the way is renamed, as
`NAME.kept-1.csv`.
"""

import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import msgspec
import numpy as np
import tifffile
from isal import isal_zlib

from nodescout.core.files import draft_json
from nodescout.core.geometry import Array, Box, Grid
from nodescout.core.output_folder import writing_together
from nodescout.core.parallel import thread_map
from nodescout.core.tables import draft_table
from nodescout.findings.heatmap import to_uint8
from nodescout.results.outline_files import PLACES, outline_file_names, write_outline_files, write_places
from nodescout.results.record import FailureRecord, ResultRecord
from nodescout.results.saved_result import (
    DETECTIONS,
    EARLIER_SUMMARY,
    HEATMAP,
    QUALITY,
    SAMPLES,
    SCOUT,
    SUMMARY,
    TISSUE,
    record_in,
)
from nodescout.results.slide_result import SlideResult
from nodescout.results.summary_file import to_summary
from nodescout.slides.viewer_images import stretched_image

TILE_PX = 256
BLANK_TILE = isal_zlib.compress(bytes(TILE_PX**2))


def write_result(
    folder: Path, result: SlideResult, reports: Mapping[str, Callable[[Path], None]] | None = None
) -> SlideResult:
    """Writes the result's files, and returns it with the seconds that this took added.

    `reports` gives the name and the writer of each further file. The summary marks the folder as whole.
    """
    start, record = time.perf_counter(), result.record
    editable = [*outline_file_names(record.viewer_images), PLACES]
    with writing_together(folder, folder.parent, SUMMARY, prune=True, editable=editable) as draft:
        # The slowest start first.
        jobs = [partial(write, draft / name) for name, write in (reports or {}).items()]
        jobs += [
            partial(write_outline_files, draft, result.lesions, record.viewer_images),
            partial(write_places, draft / PLACES, record),
            partial(_write_points, draft, result),
            partial(_write_map, draft / TISSUE, result.tissue, result.grid),
            partial(_write_map, draft / HEATMAP, result.heatmap, result.grid),
            partial(_write_pyramid, draft / QUALITY, result.quality.codes, result.grid, cv2.INTER_NEAREST),
        ]
        list(thread_map(lambda job: job(), jobs))
        seconds = {**record.seconds, "writing": time.perf_counter() - start}
        record = msgspec.structs.replace(record, seconds=seconds)
        draft_json(draft / SUMMARY, to_summary(record))
    return replace(result, record=record)


def write_failure(folder: Path, failure: FailureRecord) -> None:
    """An earlier result's summary is renamed, so that it is neither lost nor taken for today's."""
    with writing_together(folder, folder.parent, SUMMARY) as draft:
        if isinstance(record_in(folder), ResultRecord):
            shutil.copyfile(folder / SUMMARY, draft / EARLIER_SUMMARY)
        draft_json(draft / SUMMARY, to_summary(failure))


def _write_points(folder: Path, result: SlideResult) -> None:
    samples, found = result.samples, result.detections
    if samples.scout is not None:
        tifffile.imwrite(folder / SCOUT, samples.scout, compression="zstd", metadata=None)
    columns = (
        *samples.points_px.T.tolist(),
        samples.rounds.tolist(),
        samples.scores,
        result.probabilities.round(6).tolist(),
    )
    draft_table(folder / SAMPLES, ("x", "y", "round", "score", "probability"), zip(*columns, strict=True))
    points_px = found.points_px
    if image := stretched_image(result.record.viewer_images):
        points_px = image.from_frame(points_px).astype(np.int64)
    draft_table(folder / DETECTIONS, None, zip(found.probabilities, *points_px.T.tolist(), strict=True))


def _write_map(path: Path, values: Array, grid: Grid) -> None:
    _write_pyramid(path, to_uint8(values), grid, cv2.INTER_LINEAR)


def _write_pyramid(path: Path, image: Array, grid: Grid, interpolation: int) -> None:
    """A tiled pyramid with resolution tags, as slide viewers expect."""
    with tifffile.TiffWriter(path) as tiff:
        for level in range(max(1, int(np.ceil(np.log2(max(image.shape) / TILE_PX))) + 1)):
            if level:
                half = max(1, image.shape[1] // 2), max(1, image.shape[0] // 2)
                image = cv2.resize(image, half, interpolation=interpolation)
            tiff.write(
                _packed_tiles(image),
                shape=image.shape,
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression="zlib",
                photometric="minisblack",
                resolution=(1e4 / grid.cell_um / 2**level,) * 2,
                resolutionunit="centimeter",
                subfiletype=int(level > 0),
                metadata=None,
            )


def _packed_tiles(image: Array) -> Iterator[bytes]:
    """Most tiles are glass, which is compressed once."""
    for box in Box(0, 0, *image.shape[::-1]).tiles(TILE_PX, TILE_PX):
        tile = image[box.window]
        if tile.any():
            whole = np.zeros((TILE_PX, TILE_PX), np.uint8)
            whole[: tile.shape[0], : tile.shape[1]] = tile
            yield isal_zlib.compress(whole.data, 1)
        else:
            yield BLANK_TILE
