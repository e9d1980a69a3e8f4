"""Tears: the clefts that cutting leaves in a section. In dark tissue they look like a gland's lumen."""

import cv2
import numpy as np

from nodescout.core.geometry import Array, Pixels

WIDTH_PX, LENGTH_PX = (3, 14), (60, 240)
MAX_OFF_CENTRE_PX = 24
GLASS_LEVELS = 222, 248


def torn(view: Pixels, rng: np.random.Generator) -> Pixels:
    """Pulls the tissue apart along a ragged line, which tapers at both ends. Glass shows between."""
    side, angle = len(view), rng.uniform(0, 2 * np.pi)
    y, x = np.indices((side, side), np.float32)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    along = (x - side / 2) * cos + (y - side / 2) * sin
    across = (y - side / 2) * cos - (x - side / 2) * sin

    def wavering(knots: int, sd_px: float) -> Array:
        return np.interp(along, np.linspace(-side, side, knots), rng.normal(0, sd_px, knots))

    beside = across - rng.uniform(0, MAX_OFF_CENTRE_PX) + wavering(8, 5) + wavering(40, 1.2)
    taper = (1 - (2 * (along + rng.uniform(-30, 30)) / rng.uniform(*LENGTH_PX)) ** 2).clip(0)
    half_width = (taper * (rng.uniform(*WIDTH_PX) / 2 + wavering(40, 0.8))).clip(0)
    pull = (np.sign(beside) * half_width * np.exp(-np.abs(beside) / side)).astype(np.float32)
    parted = cv2.remap(view, x + pull * sin, y - pull * cos, cv2.INTER_NEAREST, None, cv2.BORDER_REFLECT)
    gap = (half_width - np.abs(beside)).clip(0, 1).astype(np.float32)
    glass = np.full_like(view, rng.integers(*GLASS_LEVELS))
    return np.asarray(cv2.blendLinear(glass, parted, gap, 1 - gap), np.uint8)
