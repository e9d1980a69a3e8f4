"""Pen marks, and the tissue that they hide. All masks here are of blocks.

Each inked spot is taken to hold what the nearest clear spot does, so a piece of tissue that lies wholly under
ink cannot be known. Violet, red and thin ink are found only at 10x, by detection and not by training. The
rules are checked on simulated strokes and on tumor_001's printed crosses, not on real pen marks.
"""

import cv2
import numpy as np

from nodescout.core.geometry import Mask, Pixels
from nodescout.slides.backends.source import UNSCANNED
from nodescout.slides.tissue.blocks import morph, parts_above

STROKE_BLOCKS = 5  # 150 um: narrower marks are pigment, small vessels, dirt or a bubble's rim
FRINGE_BLOCKS = 3  # ink lies on the coverslip, out of focus, so its edge fades through tissue's colours
REACH_BLOCKS = 32  # 1 mm: how far tissue is taken to go on under ink
BLACK = 60  # the brightest channel's level
DIMMEST_GLASS = 0.6  # as a share of the slide's brightest
MIN_DIP = 12  # grey levels


class PenMarks:
    """Finds pen marks by colours that H&E cannot give.

    Violet may be lymphocytes and red may be blood, so those stay tissue until `quality` has looked closely.
    """

    def __init__(self, colours: Pixels) -> None:
        red, green, blue = (channel.astype(np.int16) for channel in cv2.split(colours))
        brightest = np.maximum(np.maximum(red, green), blue)
        # Haematoxylin absorbs red nearly as it does green; blue and green inks absorb red far more.
        cool = green - red > 12 + green // 16
        navy = (np.maximum(red, green) < 45) & (red - green < 12)
        # Grey, orange or yellow: too dark for glass, and without the dip in green that both dyes give.
        darkest = np.minimum(np.minimum(red, green), blue)
        foreign = (darkest < DIMMEST_GLASS * darkest.max()) & (red + blue - 2 * green < 2 * MIN_DIP)
        scanned = ~_background(brightest <= UNSCANNED)
        self.certain = strokes(cool | (((brightest < BLACK) | foreign) & scanned) | (navy & (blue >= BLACK)))
        # Blue ink on tissue looks like dark tissue, so it counts only as part of a certain stroke.
        dimmed = strokes((red < 70) & (red - green < 25) & (blue >= BLACK) & ~self.certain)
        self.dimmed = parts_above(dimmed, self.certain, 0)
        self.ink = self.certain | self.dimmed

    def hidden(self, tissue: Mask) -> Mask:
        """The blocks in which the ink hides tissue, given the tissue that lies clear."""
        if not self.ink.any():
            return self.ink
        return self.ink & (lies_on_tissue(self.ink, tissue & ~self.ink) | self.dimmed)


def lies_on_tissue(ink: Mask, tissue: Mask) -> Mask:
    """Takes each block under ink to hold what the nearest clear block does."""
    # Outlines of tissue are rounded off against a mark, which leaves slivers that are not glass.
    glass = morph(~(tissue | ink), cv2.MORPH_OPEN, 3)
    to_tissue, to_glass = (
        cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) for mask in (tissue, glass)
    )
    return to_tissue <= np.minimum(to_glass, REACH_BLOCKS)


def strokes(coloured: Mask) -> Mask:
    """Those parts that are as wide as a pen's stroke, with their fringes."""
    wide = morph(coloured, cv2.MORPH_OPEN, STROKE_BLOCKS) if coloured.any() else coloured
    return morph(wide, cv2.MORPH_DILATE, 2 * FRINGE_BLOCKS + 1) if wide.any() else wide


def _background(black: Mask) -> Mask:
    """Pure black that reaches the frame's edge was never scanned. Elsewhere it is ink."""
    edge = np.ones_like(black)
    edge[1:-1, 1:-1] = False
    return parts_above(black, edge, 0)
