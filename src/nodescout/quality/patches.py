"""From verdicts on single blocks to patches of unread tissue. All masks here are of blocks.

A block's measures include its neighbours, so one beside good tissue passes. Each patch gets that rim back.
"""

import cv2
import numpy as np

from nodescout.core.geometry import Array, Mask
from nodescout.quality.faults import Faults
from nodescout.quality.quality_map import Cause
from nodescout.slides.tissue.blocks import morph
from nodescout.slides.tissue.ink import lies_on_tissue, strokes

VOTE_BLOCKS = 5  # a patch starts where half of this square is faulty, so that chance makes none
SHADOW_BLOCKS = 5  # 150 um
DIM_BLOCKS = 7  # 0.2 mm


def unread_patches(faults: Faults, tissue: Mask) -> dict[Cause, Mask]:
    """The patches of each cause that has any. No block is in two."""
    found: dict[Cause, Mask] = {
        "inked": _with_rim(morph(faults.inked, cv2.MORPH_OPEN, 3)),
        "out_of_focus": faults.out_of_focus,
        "faded": _faded_patches(faults, tissue),
    }
    faulty = faults.inked | np.any([*found.values()], axis=0)
    voted = 2 * _counts_around(faulty) > VOTE_BLOCKS**2
    if not voted.any():
        return {}
    patches = voted | (faulty & _with_rim(voted))  # the vote rounds a patch off
    # Something dark outweighs its neighbours, and has lost no rim.
    patches |= _with_rim(patches & faults.out_of_focus) & faults.cellular & ~_around_lifted(faults)
    return _shared_out(patches, found)


def dim_patches(faults: Faults) -> Mask:
    """Those that are wide enough to hide a deposit."""
    return _with_rim(morph(faults.dim, cv2.MORPH_OPEN, DIM_BLOCKS))


def mistaken_for_tissue(faults: Faults, tissue: Mask) -> Mask:
    """Glass that the tissue mask took in, because something over it has the colours of H&E.

    That is a stroke of violet or red ink, or the shadow of a dark edge that has lifted out of focus.
    """
    on_glass = marks = strokes(faults.bare_ink)
    if marks.any():
        on_glass = marks & ~lies_on_tissue(marks, tissue & ~marks)
    if faults.lifted.any():
        near_glass = morph(~tissue, cv2.MORPH_DILATE, 2 * SHADOW_BLOCKS + 1)
        on_glass = on_glass | (_around_lifted(faults) & near_glass)
    return on_glass


def enclosed_by(tissue: Mask) -> Mask:
    """The holes in a mask."""
    flooded = np.pad(tissue.view(np.uint8), 1)
    cv2.floodFill(flooded, None, (0, 0), (1,))
    return flooded[1:-1, 1:-1] == 0


def _faded_patches(faults: Faults, tissue: Mask) -> Mask:
    """Mostly patterned stretches of 0.2 mm with no dark nucleus. Collagen has one here and there."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    pale = cv2.morphologyEx((faults.pale & tissue).view(np.uint8), cv2.MORPH_OPEN, cross, iterations=2) > 0
    if not (patterned := pale & faults.faded).any():
        return patterned
    mostly = morph(pale & (2 * _counts_around(patterned) > _counts_around(pale)), cv2.MORPH_OPEN, 3)
    return morph(mostly, cv2.MORPH_DILATE, 5)


def _shared_out(patches: Mask, found: dict[Cause, Mask]) -> dict[Cause, Mask]:
    """Gives each block of the patches the cause that is commonest around it. Blur wins where none is near."""
    causes = sorted(found, key=lambda cause: cause != "out_of_focus")
    votes = [_counts_around(found[cause])[patches] * (2 if cause == "inked" else 1) for cause in causes]
    winners = np.full(patches.shape, -1, np.int8)
    winners[patches] = np.argmax(votes, axis=0)
    shares = {cause: winners == number for number, cause in enumerate(causes)}
    return {cause: share for cause, share in shares.items() if share.any()}


def _around_lifted(faults: Faults) -> Mask:
    return morph(morph(faults.lifted, cv2.MORPH_OPEN, 3), cv2.MORPH_DILATE, 7)


def _with_rim(blocks: Mask) -> Mask:
    return cv2.dilate(blocks.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)


def _counts_around(blocks: Mask) -> Array:
    return cv2.boxFilter(blocks.view(np.uint8), -1, (VOTE_BLOCKS,) * 2, normalize=False)
