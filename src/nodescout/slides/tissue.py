"""Tissue masks, from a slide's 1.25x overview."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from nodescout.geometry import Array, Mask, Pixels


class TissueFinder(Protocol):
    def __call__(self, overview: Pixels) -> Mask:
        """Which cells of the grid hold tissue."""


@dataclass(frozen=True)
class PaperTissue:
    """The DMC paper's HSV thresholds. Their upper limit on V drops pale tissue, tumour included."""

    def __call__(self, overview: Pixels) -> Mask:
        hsv = cv2.cvtColor(overview, cv2.COLOR_RGB2HSV)
        return (
            cv2.inRange(hsv, np.array([0, 26, 52]), np.array([255, 255, 203])) > 0
        )  # S > 0.1, 0.2 < V < 0.8


@dataclass(frozen=True)
class StainedTissue:
    """Both dyes of H&E absorb green most, while glass, dirt, ink crosses and coverslip edges are grey."""

    min_stain: int = 12  # grey levels by which green must lie below the mean of red and blue
    gap_cells: int = 5  # narrower gaps, such as those between fat cells' walls, are closed
    hole_cells: int = 1000  # enclosed holes up to this area (0.06 mm2) are tissue: fat, vessels, lumens
    speck_cells: int = 32  # islands under this area (50 um across) are dust

    def __call__(self, overview: Pixels) -> Mask:
        stain = cv2.transform(overview, np.array([[0.5, -1, 0.5]]))
        mask = (stain >= self.min_stain).view(np.uint8)
        left, top, width, height = cv2.boundingRect(mask)
        if width:
            margin = self.gap_cells
            box = mask[
                max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin
            ]
            disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (self.gap_cells, self.gap_cells))
            closed = cv2.morphologyEx(box, cv2.MORPH_CLOSE, disc)
            closed[_small_parts(1 - closed, self.hole_cells, enclosed=True)] = 1
            closed[_small_parts(closed, min(self.speck_cells, mask.size // 2), enclosed=False)] = 0
            box[:] = closed
        return mask.view(bool)


def _small_parts(mask: Array, below_cells: int, *, enclosed: bool) -> Mask:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4 if enclosed else 8)
    small = stats[:, cv2.CC_STAT_AREA] < below_cells
    small[0] = False
    if enclosed:
        small[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = False
    return np.take(small, np.asarray(labels, np.int32))
