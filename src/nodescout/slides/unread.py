"""Tracks the tiles that failed to decode or are missing.

- A corrupt tile makes the tissue under it unread. In the overview's level, its whole area is unread unless a
  finer level fills it in.
- An omitted tile or a transparent region is glass, unless the overview shows tissue there.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from nodescout.core.geometry import Box, Mask, Pixels

SURELY_TISSUE = 190  # a green level darker than any glass


@dataclass
class UnreadTiles:
    """Boxes of grid cells. Threads add to the sets, which needs no lock."""

    failed: set[Box] = field(default_factory=set)  # under a tile that could not be decoded
    omitted: set[Box] = field(default_factory=set)  # under a tile that the file leaves out
    unknown: set[Box] = field(default_factory=set)  # not even the overview could be read here

    def cells(self, tissue: Mask, overview: Pixels | None) -> Mask:
        """The unread cells. `overview` is needed once a tile was found omitted."""
        lost = np.zeros(tissue.shape, bool)
        if overview is not None:
            # An omitted tile is glass, unless a coarser level shows tissue there: then pixels were lost.
            for box in self.omitted.copy():
                lost[box.window] = tissue[box.window] & (overview[box.window][..., 1] < SURELY_TISSUE)
        for box in self.failed.copy():
            lost[box.window] = tissue[box.window]
        for box in self.unknown.copy():
            lost[box.window] = True
        return lost


def cells_under(box: Box, cell_px: float, share: float = 0) -> Box:
    """The cells that a box covers by more than `share` of their side, with `cell_px` in the box's pixels."""
    left, top = (math.floor(start / cell_px + share) for start in box[:2])
    right, bottom = (math.ceil(end / cell_px - share) for end in (box.left + box.width, box.top + box.height))
    return Box(left, top, max(0, right - left), max(0, bottom - top))
