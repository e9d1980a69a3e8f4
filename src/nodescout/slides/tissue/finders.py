"""Tissue masks, from a slide's 1.25x overview.

On the real overview of CAMELYON16's tumor_001, the paper's mask keeps 67% of the tumour. The default's share
of the tumour, and its area, with fading simulated by scaling optical density:

    Dye left  Tumour  Tissue   Tumour at faint_stain=12  Tissue
    all       100%    332 mm2  100%                      190 mm2
    15%       100%    146 mm2  94%                       74 mm2
    10%       100%    113 mm2  3%                        27 mm2

The thresholds were chosen on this slide, so it is no independent test. Most of its mask is fat. The very
palest fat is still left out, and so is a section that has lost its pink and blue altogether.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from nodescout.core.errors import require
from nodescout.core.geometry import Array, Mask, Pixels
from nodescout.slides.reader import Slide
from nodescout.slides.tissue.blocks import block_means, morph, parts_above, to_cells
from nodescout.slides.tissue.ink import PenMarks
from nodescout.slides.tissue.tissue import Tissue

STAIN = np.array([[0.5, -1, 0.5]])  # how far green lies below the mean of red and blue
RUN_CELLS = 8
GAP_CELLS = 5  # narrower gaps are closed
HOLE_CELLS = 1000  # enclosed holes up to this area (0.06 mm2) are tissue: fat, vessels, lumens
SPECK_CELLS = 32  # islands under this area (50 um across) are dust
FAT_BLOCKS = 13  # 400 um: in fat, walls thick enough to show lie closer than this
SHEET_BLOCKS = 9  # pale tissue is at least this wide, unlike a scratch or a coverslip's edge
SOLID_BLOCKS = 5  # and is stained without a break over this width somewhere


class TissueFinder(Protocol):
    def __call__(self, slide: Slide, overview: Pixels) -> Tissue:
        """Finds the tissue to examine. It must not change the slide."""

    def inputs(self, slide_path: Path) -> str | None:
        """A hash of any other file that this slide's mask depends on."""


@dataclass(frozen=True)
class PaperTissue:
    """The DMC paper's HSV thresholds. Their upper limit on V drops pale tissue, tumour included."""

    def __call__(self, slide: Slide, overview: Pixels) -> Tissue:
        hsv = cv2.cvtColor(overview, cv2.COLOR_RGB2HSV)
        # S > 0.1 and 0.2 < V < 0.8
        return Tissue(cv2.inRange(hsv, np.array([0, 26, 52]), np.array([255, 255, 203])) > 0)

    def inputs(self, slide_path: Path) -> str | None:
        return None


@dataclass(frozen=True)
class StainedTissue:
    """The default finder: tissue is what is stained.

    Both dyes of H&E absorb green most, while glass, dirt, bubbles and coverslip edges are grey.
    """

    min_stain: int = 12  # grey levels of stain that make a cell tissue on its own
    faint_stain: int = 4  # levels above the glass's own tint that do so in wide sheets: fat, faded tissue

    def __post_init__(self) -> None:
        require(
            min(self.min_stain, self.faint_stain) > 0, "tissue.min_stain and faint_stain must be above 0."
        )

    def __call__(self, slide: Slide, overview: Pixels) -> Tissue:
        return Tissue(*self.masks(overview))

    def masks(self, overview: Pixels) -> tuple[Mask, Mask | None]:
        """The tissue that lies clear, and the tissue under pen marks if there is any."""
        stain, colours = cv2.transform(overview, STAIN), block_means(overview)
        block_stain = cv2.transform(colours.astype(np.float32), STAIN)
        tint = _glass_tint(overview, stain, self.min_stain)
        faint = stain >= min(self.min_stain, tint + self.faint_stain)
        marks = PenMarks(colours)

        strongly_stained = block_stain >= 2 * self.min_stain
        sheets = _sheets(faint, ~marks.ink, _solid(colours, block_stain - tint, self.faint_stain))
        ink, hidden = marks.ink, marks.hidden(sheets | strongly_stained)
        # Blocks are too coarse for an outline, so along a sheet's rim each cell speaks for itself.
        # Beside strong stain, faint colour is only JPEG's blur.
        pale = sheets & ~morph(strongly_stained, cv2.MORPH_DILATE, 5)
        mask = faint & to_cells(pale, faint.shape)
        mask |= to_cells(morph(sheets, cv2.MORPH_ERODE, 5), faint.shape)
        mask |= stain >= self.min_stain
        if ink.any():
            clear = to_cells(~ink, mask.shape)
            mask = _tidied(mask & clear) & clear
        else:
            mask = _tidied(mask)
        return mask, to_cells(hidden, mask.shape) if hidden.any() else None

    def inputs(self, slide_path: Path) -> str | None:
        return None


def _glass_tint(overview: Pixels, stain: Array, below: int) -> int:
    """The stain that bare glass seems to have, from runs of cells that are bright and flat.

    Even faded tissue is grainy, and pure white was never scanned.
    """
    sample = np.s_[:: 1 + len(stain) // 128, : stain.shape[1] // RUN_CELLS * RUN_CELLS]
    green, tints = (
        overview[sample][..., 1].reshape(-1, RUN_CELLS),
        stain[sample].reshape(-1, RUN_CELLS).mean(1),
    )
    glass = (np.ptp(green, axis=1) <= 2) & (green[:, 0] > 180) & (green[:, 0] < 254) & (tints < below)
    return round(np.median(tints[glass])) if glass.sum() > len(glass) / 100 else 0


def _solid(colours: Pixels, stain: Array, at_least: int) -> Mask:
    """The blocks that are evenly stained, unlike a bubble's pink and green fringes, or dark dirt."""
    stained = (stain > at_least - 1) & (stain * 12 > 240 - colours[..., 1].astype(np.float32))
    return morph(stained, cv2.MORPH_OPEN, SOLID_BLOCKS)


def _sheets(faint: Mask, clear: Mask, solid: Mask) -> Mask:
    """The blocks of wide stretches of tissue, from the cells that show any stain."""
    walls = block_means(faint.view(np.uint8) * np.uint8(16)) >= 2  # noise sets single cells
    padded = np.pad(walls & clear, FAT_BLOCKS)  # or the frame's edge would count as a wall
    joined = (
        morph(padded, cv2.MORPH_CLOSE, FAT_BLOCKS)[FAT_BLOCKS:-FAT_BLOCKS, FAT_BLOCKS:-FAT_BLOCKS] & clear
    )
    return parts_above(morph(joined, cv2.MORPH_OPEN, SHEET_BLOCKS), solid, 0)


def _tidied(mask: Mask) -> Mask:
    """Closes gaps, fills small holes and removes specks. Outlines are far cheaper than labels."""
    closed: Array = morph(mask, cv2.MORPH_CLOSE, GAP_CELLS).view(np.uint8)
    outlines, hierarchy = cv2.findContours(closed, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    specks, holes = [], []
    for index, outline in enumerate(outlines):
        # An outline runs through the centres of the mask's outermost cells.
        area, rim = cv2.contourArea(outline), cv2.arcLength(outline, closed=True) / 2
        if hierarchy[0, index, 3] >= 0:
            if area - rim < HOLE_CELLS:
                holes.append(outline)
        elif area + rim + 1 < min(SPECK_CELLS, mask.size // 2):
            specks.append(outline)
    for speck in specks:
        cv2.fillPoly(closed, [speck], (0,))
    for hole in holes:  # last, as a speck may lie in one
        cv2.fillPoly(closed, [hole], (1,))
    return closed.view(bool)
