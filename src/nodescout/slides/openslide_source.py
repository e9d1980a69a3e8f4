"""Every slide format, through OpenSlide."""

import numpy as np
import openslide
from PIL import Image

from nodescout.geometry import Pixels
from nodescout.slides.source import GLASS, Level


class OpenSlideSource:
    def __init__(self, handle: openslide.OpenSlide) -> None:
        self.handle = handle
        self.levels = [
            Level(*size, _true_downsample(handle.dimensions, size, reported))
            for size, reported in zip(handle.level_dimensions, handle.level_downsamples, strict=True)
        ]

    def read(self, level: int, left: int, top: int, width: int, height: int) -> Pixels:
        scale = self.handle.level_downsamples[level]
        return on_glass(
            self.handle.read_region((round(left * scale), round(top * scale)), level, (width, height))
        )

    def close(self) -> None:
        self.handle.close()


def on_glass(rgba: Image.Image) -> Pixels:
    """Transparent pixels are glass; dropping the alpha channel would make them black."""
    glass = Image.new("RGB", rgba.size, (GLASS,) * 3)
    glass.paste(rgba, mask=rgba)
    return np.asarray(glass)


def _true_downsample(full: tuple[int, int], size: tuple[int, int], reported: float) -> float:
    """OpenSlide divides sizes that were rounded to whole pixels, which drifts across a slide."""
    whole = round(reported)
    only_rounding = all(abs(a / whole - b) <= 1 for a, b in zip(full, size, strict=True))
    return float(whole) if only_rounding else reported
