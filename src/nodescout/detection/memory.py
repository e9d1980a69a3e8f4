"""Bounds the memory that a very large slide takes."""

import ctypes
import sys

from nodescout.findings.lesions import LARGE_FRAME_CELLS
from nodescout.slides.reader import Slide


def make_room(slide: Slide) -> None:
    """Frees a very large slide's decoded tiles, and gives all freed memory back to the system.

    Linux's allocator would keep it for the threads that freed it, and take more for each large map.
    """
    rows, columns = slide.grid.shape
    if rows * columns > LARGE_FRAME_CELLS:
        slide.forget_above(rows)
        if sys.platform == "linux":
            ctypes.CDLL(None).malloc_trim(0)
