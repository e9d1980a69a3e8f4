"""overview.png: the tissue with its lesions outlined, beside the heatmap."""

import math
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont

from nodescout.core.geometry import Array, Mask, Pixels
from nodescout.core.pooling import max_pooled
from nodescout.findings.heatmap import to_uint8
from nodescout.quality.quality_map import Cause
from nodescout.reports import wording
from nodescout.reports.embedded_images import px_per_cell_for, read_detail
from nodescout.reports.rasters import encode_png, halved, tissue_box, viridis
from nodescout.results.slide_result import SlideResult
from nodescout.slides.reader import Slide

MIN_PANEL_PX, PANEL_PX = 370, 1000  # the longer side of each panel
TITLE_PX, BAR_PX, GAP_PX, MIN_WIDTH_PX = 64, 44, 12, 760
OUTLINE = 0, 255, 255
# Each cause's colour, and the way across its stripes (down, right), as the report has them.
STRIPES: dict[Cause, tuple[tuple[int, int, int], tuple[int, int]]] = {
    "damaged": ((230, 159, 0), (1, 1)),
    "inked": ((0, 158, 115), (1, -1)),
    "out_of_focus": ((86, 180, 233), (1, 0)),
    "faded": ((240, 228, 66), (0, 1)),
    "not_sampled": ((221, 221, 221), (0, 0)),
}
KEY_PX = 24


def write_overview(path: Path, result: SlideResult, slide: Slide) -> None:
    grid, box = result.grid, tissue_box(result)
    side = max(box.width, box.height)
    px_per_cell = px_per_cell_for(PANEL_PX, side, slide)
    scale = float(np.clip(px_per_cell, MIN_PANEL_PX / side, PANEL_PX / side))
    size = max(1, round(box.width * scale)), max(1, round(box.height * scale))

    def fitted(values: Array) -> Array:
        levels = to_uint8(max_pooled(box.crop(values), math.ceil(1 / scale)))
        return cv2.resize(levels, size, interpolation=cv2.INTER_LINEAR)

    stain, _ = read_detail(slide, result.overview, box, px_per_cell)
    while stain.shape[1] >= 2 * size[0] and stain.shape[0] >= 2 * size[1]:
        stain = halved(stain)
    outlined = cv2.resize(stain, size, interpolation=cv2.INTER_LINEAR)
    rings = shapely.get_rings(shapely.get_parts(np.array([one.outline for one in result.lesions], object)))
    vertices = ((shapely.get_coordinates(rings) / grid.cell_px - box[:2]) * scale).astype(np.int32)
    lines = np.split(vertices, shapely.get_num_coordinates(rings).cumsum())[:-1]
    cv2.polylines(outlined, lines, True, OUTLINE, 2)
    heat = viridis(fitted(result.heatmap))
    cv2.copyTo(np.full_like(heat, 255), (fitted(result.tissue) < 64).view(np.uint8), heat)
    for cause in result.quality.counts:
        _stripe(heat, fitted(result.quality.cells(cause)) >= 64, cause)

    (width, height), causes = size, list(result.quality.counts)
    left, down = (width + GAP_PX, 0) if height >= 0.7 * width else (0, height + GAP_PX)  # of the heatmap
    bottom = TITLE_PX + down + height
    page = np.full(
        (bottom + BAR_PX * (2 if causes else 1), max(left + width, MIN_WIDTH_PX), 3), 255, np.uint8
    )
    _paste(page, outlined, 0, TITLE_PX)
    _paste(page, heat, left, TITLE_PX + down)
    _name_causes(page, causes, top=bottom + GAP_PX)
    _annotate(page, result, px_per_mm=1000 / grid.cell_um * scale)
    path.write_bytes(encode_png(page))


def _stripe(pixels: Pixels, where: Mask, cause: Cause) -> None:
    colour, (down, right) = STRIPES[cause]
    rows, columns = np.nonzero(where)
    pixels[rows, columns] = np.where((down * rows + right * columns)[:, None] % 12 < 8, colour, 0)


def _name_causes(page: Pixels, causes: list[Cause], top: int) -> None:
    left = GAP_PX
    for cause in causes:
        key, name = np.empty((KEY_PX, KEY_PX, 3), np.uint8), _label(wording.CAUSE_NAMES[cause].capitalize())
        _stripe(key, np.ones(key.shape[:2], bool), cause)
        _paste(page, key, left, top)
        _paste(page, name, left + KEY_PX + 6, top)
        left += KEY_PX + name.shape[1] + 2 * GAP_PX


def _annotate(page: Pixels, result: SlideResult, px_per_mm: float) -> None:
    title, remarks = wording.headline(result.record), ""
    if result.lesions:
        title += f", largest lesion {wording.size(result.lesions[0])}"
    if result.status != "no_tissue":
        remarks += f"{wording.percent(result.record.examined_fraction)} of the tissue examined. "
    _paste(page, _label(title), GAP_PX, TITLE_PX // 2 - KEY_PX - 1)
    _paste(page, _label(f"{remarks}For research only."), GAP_PX, TITLE_PX // 2 + 1)

    y = len(page) - BAR_PX // 2
    top, bar_mm = y - KEY_PX // 2, 10 ** np.floor(np.log10(0.2 * MIN_WIDTH_PX / px_per_mm))
    bar_end = GAP_PX + round(bar_mm * px_per_mm)
    page[y - 2 : y + 2, GAP_PX:bar_end] = 0
    _paste(page, _label(f"{bar_mm:g} mm"), bar_end + GAP_PX, top)
    key_left, caption = page.shape[1] - 160, _label("Tumour probability  0")
    _paste(page, viridis(np.tile(np.arange(0, 256, 2, dtype=np.uint8), (16, 1))), key_left, y - 8)
    _paste(page, caption, key_left - 6 - caption.shape[1], top)
    _paste(page, _label("1"), key_left + 134, top)


@lru_cache(256)
def _label(text: str) -> Pixels:
    """A line of black on white. Type is slow to set, and a cohort's pictures share most of their lines."""
    font = ImageFont.load_default(18)
    image = Image.new("RGB", (math.ceil(font.getlength(text)) + 1, KEY_PX), "white")
    ImageDraw.Draw(image).text((0, KEY_PX // 2), text, "black", font, "lm")
    return np.asarray(image)


def _paste(page: Pixels, pixels: Array, left: int, top: int) -> None:
    place = page[top : top + pixels.shape[0], left : left + pixels.shape[1]]
    place[:] = pixels[: place.shape[0], : place.shape[1]]
