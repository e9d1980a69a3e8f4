"""Crops, shrinks and colours a slide's maps, at a cost that suits a whole frame."""

import struct
from functools import cache

import cv2
import numpy as np
from isal import isal_zlib

from nodescout.core.geometry import Array, Box, Pixels
from nodescout.results.slide_result import SlideResult


def tissue_box(result: SlideResult) -> Box:
    """The box around the tissue, read or not, with a margin. The whole frame if there is none."""
    rows, columns = result.grid.shape
    left, top, width, height = cv2.boundingRect((result.tissue | result.unread).view(np.uint8))
    if not width:
        return Box(0, 0, columns, rows)
    margin = max(width, height) // 30
    right, bottom = min(columns, left + width + margin), min(rows, top + height + margin)
    left, top = max(0, left - margin), max(0, top - margin)
    return Box(left, top, right - left, bottom - top)


def halved(pixels: Pixels) -> Pixels:
    """The mean of each 2 x 2 block, which OpenCV does many times faster than other ratios."""
    height, width = (max(1, side // 2) for side in pixels.shape[:2])
    even = pixels[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def viridis(levels: Array) -> Pixels:
    """Colours levels of 0 to 255. Lightness rises steadily, so it reads the same with any colour vision."""
    return np.asarray(cv2.applyColorMap(levels, _viridis_table()), np.uint8)


@cache
def _viridis_table() -> Pixels:
    bgr = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_VIRIDIS)
    return np.ascontiguousarray(bgr[..., ::-1], np.uint8)


def encode_png(pixels: Pixels) -> bytes:
    """An RGB PNG, packed by ISA-L. The PNG libraries use zlib, which takes five times as long."""
    height, width = pixels.shape[:2]
    flat, rows = pixels.reshape(height, -1), np.empty((height, 1 + 3 * width), np.uint8)
    rows[:, 0], rows[0, 1:] = 2, flat[0]  # filter 2: each row is stored as its difference from the one above
    np.subtract(flat[1:], flat[:-1], out=rows[1:, 1:])
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),
        b"IDAT": isal_zlib.compress(rows.data, 1),
        b"IEND": b"",
    }
    parts = [b"\x89PNG\r\n\x1a\n"]
    for kind, data in chunks.items():
        checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
        parts += [len(data).to_bytes(4), kind, data, checksum.to_bytes(4)]
    return b"".join(parts)
