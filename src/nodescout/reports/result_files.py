"""Writing a slide's result folder."""

import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile

from nodescout.errors import require
from nodescout.files import fingerprint, staging, write_json
from nodescout.findings.heatmap import to_uint8
from nodescout.findings.result import SlideResult
from nodescout.geometry import Array, Grid
from nodescout.reports.overview import write_overview
from nodescout.reports.saved_result import (
    DETECTIONS,
    FORMAT,
    HEATMAP,
    SAMPLES,
    SCOUT,
    SUMMARY,
    TISSUE,
    SavedResult,
)
from nodescout.tables import write_table

TILE_PX = 256


def check_destination(folder: Path, slide: Path) -> None:
    """Before any work: the folder can be made, and holds no other slide's result."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    require(
        not folder.is_file(), f"{folder} is a file, where the result folder should go. Pass another out=."
    )
    if (folder / SUMMARY).exists():
        earlier = SavedResult(folder).summary
        require(
            earlier["status"] == "failed"
            or earlier["slide"] == str(slide.resolve())
            or earlier["fingerprint"] == fingerprint(slide),
            f"{folder} holds the result of another slide, {earlier['slide']}. Pass another out=.",
        )


def write_result(folder: Path, result: SlideResult) -> None:
    """Everything is written aside first. The summary moves in last, and marks the folder as whole."""
    start = time.perf_counter()
    with staging(folder.parent) as draft:
        _write_map(draft / HEATMAP, to_uint8(result.heatmap), result.grid)
        _write_map(draft / TISSUE, result.tissue * np.uint8(255), result.grid)
        samples, found = result.samples, result.detections
        if samples.scout is not None:
            tifffile.imwrite(draft / SCOUT, samples.scout, compression="zstd", metadata=None)
        columns = (
            *samples.points_px.T.tolist(),
            samples.rounds.tolist(),
            samples.scores,
            result.probabilities.round(6).tolist(),
        )
        write_table(draft / SAMPLES, ("x", "y", "round", "score", "probability"), zip(*columns, strict=True))
        write_table(
            draft / DETECTIONS, None, zip(found.probabilities, *found.points_px.T.tolist(), strict=True)
        )
        write_overview(draft / "overview.png", result)
        result.summary["seconds"]["writing"] = time.perf_counter() - start
        write_json(draft / SUMMARY, result.summary)

        folder.mkdir(exist_ok=True)
        (folder / SUMMARY).unlink(missing_ok=True)
        for path in sorted(draft.iterdir(), key=lambda path: path.name == SUMMARY):
            path.replace(folder / path.name)


def write_failure(folder: Path, slide: Path, error: str, patient: dict[str, Any] | None) -> dict[str, Any]:
    """The summary of a slide that could not be examined.

    An earlier summary of the same file is renamed, so that it is neither lost nor taken for today's.
    """
    summary = {
        "format": FORMAT,
        "slide": str(slide.resolve()),
        "status": "failed",
        "error": error,
        "patient": patient,
        "grade": None,
        "tumor_probability": None,
    }
    earlier = SavedResult(folder).summary if (folder / SUMMARY).exists() else None
    if earlier and earlier["status"] != "failed":
        if earlier["slide"] != summary["slide"]:
            return summary
        (folder / SUMMARY).replace(folder / "summary.earlier.json")
    if not folder.is_file():
        write_json(folder / SUMMARY, summary)
    return summary


def _write_map(path: Path, image: Array, grid: Grid) -> None:
    """A tiled pyramid with resolution tags, as slide viewers expect."""
    with tifffile.TiffWriter(path) as tiff:
        for level in range(max(1, int(np.ceil(np.log2(max(image.shape) / TILE_PX))) + 1)):
            if level:
                half = max(1, image.shape[1] // 2), max(1, image.shape[0] // 2)
                image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
            tiff.write(
                image,
                tile=(TILE_PX, TILE_PX),
                compression="zlib",
                compressionargs={"level": 1},
                photometric="minisblack",
                resolution=(1e4 / grid.cell_um / 2**level,) * 2,
                resolutionunit="centimeter",
                subfiletype=int(level > 0),
                metadata=None,
            )
