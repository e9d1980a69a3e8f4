"""overview.png: the tissue with its lesions outlined, beside the heatmap."""

from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFont

from nodescout.findings.heatmap import to_uint8
from nodescout.findings.result import SlideResult
from nodescout.geometry import Array

PANEL_PX = 1000  # the longer side of each panel
BAR_PX, GAP_PX, MIN_WIDTH_PX = 44, 12, 760
OUTLINE = (0, 255, 255)


def write_overview(path: Path, result: SlideResult) -> None:
    grid = result.grid
    left, top, width, height = cv2.boundingRect(result.tissue.view(np.uint8))
    margin = max(width, height) // 30 if width else max(grid.shape)
    box = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
    scale = PANEL_PX / max(result.tissue[box].shape)

    def fitted(image: Array) -> Array:
        size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
        return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)

    outlined = fitted(result.overview[box])
    for lesion in result.lesions:
        for ring in shapely.get_rings(shapely.get_parts(lesion.outline)):
            vertices = (shapely.get_coordinates(ring) / grid.cell_px - (box[1].start, box[0].start)) * scale
            cv2.polylines(outlined, [vertices.astype(np.int32)], True, OUTLINE, 2, cv2.LINE_AA)
    # Shrinking by the maximum keeps a lesion of a few cells in sight.
    heat = _coloured(
        fitted(cv2.dilate(to_uint8(result.heatmap[box]), np.ones((int(1 / scale) + 1,) * 2, np.uint8)))
    )
    heat[fitted(result.tissue[box] * np.uint8(255)) < 64] = 255

    axis = int(heat.shape[0] >= 0.7 * heat.shape[1])
    gap = np.full((heat.shape[0], GAP_PX, 3) if axis else (GAP_PX, heat.shape[1], 3), 255, np.uint8)
    panels = Image.fromarray(np.concatenate([outlined, gap, heat], axis))
    page = Image.new("RGB", (max(panels.width, MIN_WIDTH_PX), panels.height + 2 * BAR_PX), "white")
    page.paste(panels, (0, BAR_PX))
    _annotate(page, result, px_per_mm=1000 / grid.cell_um * scale)
    page.save(path, compress_level=1)


def _annotate(page: Image.Image, result: SlideResult, px_per_mm: float) -> None:
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(18)
    largest = "".join(f", largest deposit {lesion.diameter_mm:.2f} mm" for lesion in result.lesions[:1])
    examined = f"{result.summary['examined_fraction']:.0%} of the tissue examined"
    title = f"Grade: {result.grade}{largest}. {examined}." if result.grade else "No tissue was found."
    draw.text((GAP_PX, BAR_PX / 2), f"{title} For research only.", "black", font, "lm")

    y = page.height - BAR_PX // 2
    bar_mm = 10 ** np.floor(np.log10(0.25 * PANEL_PX / px_per_mm))
    draw.line([(GAP_PX, y), (GAP_PX + bar_mm * px_per_mm, y)], "black", 4)
    draw.text((2 * GAP_PX + bar_mm * px_per_mm, y), f"{bar_mm:g} mm", "black", font, "lm")
    key_left = page.width - 160
    page.paste(
        Image.fromarray(_coloured(np.tile(np.arange(0, 256, 2, dtype=np.uint8), (16, 1)))), (key_left, y - 8)
    )
    draw.text((key_left - 6, y), "Tumour probability  0", "black", font, "rm")
    draw.text((key_left + 134, y), "1", "black", font, "lm")


def _coloured(levels: Array) -> Array:
    return cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS), cv2.COLOR_BGR2RGB)
