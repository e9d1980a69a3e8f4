"""The images that make up the report's overview."""

import math
from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np

from nodescout.core.geometry import Array, Box
from nodescout.core.parallel import thread_map
from nodescout.reports.embedded_images import (
    Picture,
    Placement,
    jpeg_picture,
    png_overlay,
    px_per_cell_for,
    read_detail,
)
from nodescout.reports.rasters import tissue_box, viridis
from nodescout.results.slide_result import SlideResult
from nodescout.slides.reader import Slide

FRAME_PIXELS, STAIN_PIXELS = 600_000, 12_000_000
SMALL_TISSUE_PX = 1500  # tissue that the grid would show smaller than this square is read again, finer
SMALL_FRAME_CELLS = 200_000  # shown whole: cropping would save nothing
FRAME_BYTES, STAIN_BYTES, HEAT_BYTES, MASK_BYTES = 150_000, 2_000_000, 500_000, 150_000
DUST = 0.002  # the share of the tissue that may lie past each side of the first view
HEAT_STEPS, HEAT_FROM = 32, 0.1
MASK_COLOURS = np.array([[0, 0, 0, 0], [0, 0, 0, 255]], np.uint8)  # the page gives each mask its look


def overview_layers(result: SlideResult, slide: Slide) -> dict[str, Picture]:
    rows, columns = result.grid.shape
    box = Box(0, 0, columns, rows) if rows * columns <= SMALL_FRAME_CELLS else tissue_box(result)
    makers: dict[str, Callable[[], Picture]] = {
        "stain": lambda: _stain(result, slide, box),
        "heatmap": lambda: png_overlay(result.heatmap, box, heat_colours(), HEAT_BYTES),
        "tissue": lambda: png_overlay(result.tissue, box, MASK_COLOURS, MASK_BYTES),
        "frame": lambda: _frame(result),
    }
    for cause in result.quality.counts:
        makers[cause] = partial(png_overlay, result.quality.cells(cause), box, MASK_COLOURS, MASK_BYTES)
    return dict(zip(makers, thread_map(lambda make: make(), makers.values()), strict=True))


def first_view(result: SlideResult) -> Placement:
    """Where the overview opens: on every finding and most of the tissue, without far-off stained dust."""
    spans = []
    bounds = np.reshape([lesion.outline.bounds for lesion in result.lesions], (-1, 2)) / result.grid.cell_px
    for axis in 0, 1:
        tissue = cv2.reduce(result.tissue.view(np.uint8), axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).cumsum()
        bulk = (
            np.searchsorted(tissue, tissue[-1] * np.array([DUST, 1 - DUST]))
            if tissue[-1]
            else [0, len(tissue)]
        )
        spans.append(np.concatenate([bulk, bounds[:, axis], np.flatnonzero(result.unread.any(axis))]))
    left, top = (float(span.min()) for span in spans)
    width, height = (float(np.ptp(span)) + 1 for span in spans)
    margin = 0.08 * max(width, height)
    return Placement(left - margin, top - margin, width + 2 * margin, height + 2 * margin)


@cache
def heat_colours() -> Array:
    """RGBA from probability 0 to 1. Viridis starts at its blue, since its purple is the tissue's own."""
    probabilities = np.linspace(0, 1, HEAT_STEPS)
    rgb = viridis(np.linspace(64, 255, HEAT_STEPS).astype(np.uint8)[None])[0]
    opacity = np.interp(probabilities, (HEAT_FROM, 0.5), (110, 255), left=0)
    return np.column_stack([rgb, opacity]).astype(np.uint8)


@cache
def heat_key() -> str:
    """The heatmap's colours, as the stops of a CSS gradient."""
    return ",".join(f"#{colour.tobytes().hex()}" for colour in heat_colours())


def _stain(result: SlideResult, slide: Slide, box: Box) -> Picture:
    px_per_cell = px_per_cell_for(SMALL_TISSUE_PX, math.sqrt(box.width * box.height), slide)
    pixels, _ = read_detail(slide, result.overview, box, px_per_cell)
    return jpeg_picture(pixels, box, STAIN_PIXELS, STAIN_BYTES)


def _frame(result: SlideResult) -> Picture:
    """The whole frame, coarsely, so that tissue which the mask missed can be seen."""
    step = math.ceil(math.sqrt(result.tissue.size / FRAME_PIXELS))
    pixels = result.overview[::step, ::step]
    box = Box(0, 0, pixels.shape[1] * step, pixels.shape[0] * step)
    return jpeg_picture(pixels, box, 2 * FRAME_PIXELS, FRAME_BYTES)
