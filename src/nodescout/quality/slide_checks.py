"""The checks of a whole slide: that it is wide enough, is H&E, and has nuclei that fit its resolution."""

import cv2
import numpy as np

from nodescout.core.errors import require
from nodescout.core.geometry import Array, Mask, Pixels
from nodescout.quality.checks import QualityChecks
from nodescout.quality.measures import Measures, measure_tile
from nodescout.quality.nuclei import dark_spots, nuclear_diameter_px
from nodescout.quality.refusal import UnfitSlideError
from nodescout.slides.reader import Slide
from nodescout.slides.tissue.blocks import BLOCK_CELLS, block_means
from nodescout.slides.tissue.tissue import Tissue

NARROWEST_UM = 30  # a few cells, and what one answer of a scout is about
PATCH_CELLS, PX_PER_CELL = 14, 8  # at 10x
PATCH_PX = 108  # three blocks of measures, and their rim
PATCH_BLOCKS = PATCH_CELLS // BLOCK_CELLS

STAINED = 0.12  # optical density
# Both dyes absorb green most. Real H&E absorbs at least a quarter less red and blue; haematoxylin alone
# absorbs as much red, brown DAB more blue, and a grey image all three alike. A mix of
# haematoxylin and DAB is a dull purple, with little less of either.
LESS_RED, LESS_BLUE, LESS_OF_BOTH = 0.13, 0.1, 0.48
STAIN_PATCHES, MIN_NUCLEI_IN_PATCH = 24, 12
# A red chromogen can have the colour of eosin, but it leaves other cells with haematoxylin alone.
COUNTERSTAINED_SHARE = 0.08  # of the stained places. Real H&E has under a quarter of that
CHROMOGEN_RED = 0.6  # as a share of green, in optical density. H&E that is poor in eosin absorbs more
CLEAR_GAPS = 0.82  # of the red light passes between counterstained nuclei, and less under blue ink

COARSEST_MPP = 3.0  # nuclei do not show in a coarser scan, which is then out of focus all over
USUAL_UM, PLAINLY_RIGHT_UM, POSSIBLE_UM = 4.3, (3.7, 6.0), (3.2, 7.1)  # the dark core of a nucleus
SIZE_PATCHES, FIRST_PATCHES = 12, 3


def check_slide(slide: Slide, overview: Pixels, tissue: Tissue, checks: QualityChecks) -> None:
    """Raises UnfitSlideError if the slide fails a check. With too few nuclei to tell, it passes."""
    narrow_um = min(slide.width_px, slide.height_px) * slide.mpp
    require(
        narrow_um >= NARROWEST_UM or not tissue.mask.any(),
        f"{slide.path} is only {narrow_um:.1f} um across, and a model needs {NARROWEST_UM} um. "
        "Check its mpp=, or export a larger region.",
    )
    if min(overview.shape[:2]) < PATCH_CELLS or slide.mpp > COARSEST_MPP:
        return
    step = BLOCK_CELLS * max(1, round(overview.size**0.5 / 2000))  # a sample, so that the cost is bounded
    at_places = np.s_[PATCH_CELLS // 2 :: step, PATCH_CELLS // 2 :: step]
    colours = overview[at_places]
    places = np.indices(colours.shape[:2]).transpose(1, 2, 0) * step  # the top left cell of each patch
    # This copy's bad tiles are forgotten: only those that a model meets count.
    reader = slide.fresh_copy()
    if checks.stain:
        wanted = np.ones(colours.shape[:2], bool) if tissue.region is None else tissue.region[at_places]
        _check_stain(reader, colours[wanted], places[wanted], _white(colours))
    if checks.resolution:
        _check_resolution(reader, np.where(tissue.mask[at_places], colours[..., 0], 255), places)


def _check_stain(slide: Slide, colours: Pixels, places: Array, white: Array) -> None:
    stained, like_he = _classified(colours, white)
    if 2 * like_he.sum() >= stained.sum():
        _check_for_red_chromogen(slide, colours[stained], places[stained], white)
        return
    # Ink, dirt and a coverslip's edge have other colours too, so only places with nuclei have a say.
    patches = [_patch(slide, place) for place in _spread(places[stained], STAIN_PATCHES)]
    cellular = [patch for patch in patches if len(dark_spots(patch).contrasts) >= MIN_NUCLEI_IN_PATCH]
    if len(cellular) < 2:
        return
    stained, like_he = _classified(block_means(np.concatenate(cellular)).reshape(-1, 3), white)
    if 2 * like_he.sum() < stained.sum():
        raise _not_he(slide, _look(np.stack(cellular), white))


def _check_for_red_chromogen(slide: Slide, colours: Pixels, places: Array, white: Array) -> None:
    """Refuses tissue that is mostly red, if the nuclei in the rest of it have no eosin around them."""
    red, green, _ = _densities(colours, white)
    is_blue = _is_counterstain(colours, white)
    if is_blue.sum() <= COUNTERSTAINED_SHARE * len(colours) or np.mean(red < CHROMOGEN_RED * green) < 1 / 3:
        return
    patches = [_patch(slide, place) for place in _spread(places[is_blue], STAIN_PATCHES // 2)]
    counterstained = sum(
        _is_counterstain(block_means(patch).reshape(-1, 3), white).mean() > 0.5
        and np.percentile(patch[..., 0], 99) > CLEAR_GAPS * white[0]
        and len(dark_spots(patch).contrasts) >= MIN_NUCLEI_IN_PATCH
        for patch in patches
    )
    if counterstained >= 2 and 2 * counterstained > len(patches):
        raise _not_he(slide, "red in parts and blue in others, as in an immunostain with a red chromogen")


def _not_he(slide: Slide, look: str) -> UnfitSlideError:
    return UnfitSlideError(
        f"{slide.path} is not stained with H&E: its tissue is {look}. "
        "Use the node's H&E slide, or pass quality.stain=false if the model was trained on this stain.",
        "not_he",
    )


def _densities(colours: Pixels, white: Array) -> Array:
    """The optical densities of red, green and blue, in three rows."""
    return np.log(white / np.maximum(colours, 1).astype(np.float32)).T


def _is_counterstain(colours: Pixels, white: Array) -> Mask:
    """Haematoxylin alone."""
    red, green, blue = _densities(colours, white)
    return (red > STAINED) & (red > (1 - LESS_RED) * green) & (blue < (1 - 2 * LESS_BLUE) * green)


def _classified(colours: Pixels, white: Array) -> tuple[Mask, Mask]:
    """Which colours are stained, and which of those H&E can give."""
    red, green, blue = _densities(colours, white)
    stained = np.maximum(np.maximum(red, green), blue) > STAINED
    purple_or_pink = (red < (1 - LESS_RED) * green) & (blue < (1 - LESS_BLUE) * green)
    purple_or_pink &= red + blue < (2 - LESS_OF_BOTH) * green
    blood = (red < 0.38 * green) & (blue < 1.25 * green)
    return stained, stained & (purple_or_pink | blood)


def _look(pixels: Pixels, white: Array) -> str:
    red, green, blue = np.log(white / pixels.mean(axis=(0, 1, 2)))
    if np.ptp([red, green, blue]) < 0.1 * green:
        return "grey"
    if blue > 0.9 * red:
        return "brown, yellow or red, with no pink of eosin"
    return "blue or green, with no pink of eosin, as in an immunostain or haematoxylin alone"


def _white(colours: Pixels) -> Array:
    """The colour of the glass, which is yellow on an old slide. Pure white, if no glass is in sight."""
    green = colours[..., 1]
    glass = colours[(np.minimum(green, colours[..., 0]) > 190) & (colours.min(axis=-1) < 255)]
    if len(glass) < green.size / 10:
        return np.full(3, 245, np.float32)
    return np.percentile(glass[:: 1 + len(glass) // 4096], 80, axis=0).astype(np.float32)


def _check_resolution(slide: Slide, red: Array, places: Array) -> None:
    """Looks where the tissue absorbs most red. Lymphocytes lie there, and their size varies little."""
    in_tissue = red < 255
    if not in_tissue.any():
        return
    around = cv2.blur(red, (PATCH_BLOCKS,) * 2)[in_tissue]
    darkest = np.argsort(around, kind="stable")[: max(SIZE_PATCHES, len(around) // 5)]
    chosen, um_per_px = _spread(places[in_tissue][darkest], SIZE_PATCHES), slide.grid.cell_um / PX_PER_CELL
    # A few patches settle most slides. Only a doubtful one costs them all.
    for some, (low_um, high_um) in (_spread(chosen, FIRST_PATCHES), PLAINLY_RIGHT_UM), (chosen, POSSIBLE_UM):
        patches = np.stack([_patch(slide, place) for place in some])
        diameter_px = nuclear_diameter_px(patches)
        if diameter_px is not None and low_um <= diameter_px * um_per_px <= high_um:
            return
    if diameter_px is None or _blur_explains(patches, diameter_um := diameter_px * um_per_px):
        return
    likely_mpp = slide.mpp * (0.5 if diameter_um > USUAL_UM else 2)
    raise UnfitSlideError(
        f"{slide.path} does not look like {slide.mpp:.3g} mpp: its nuclei would be {diameter_um:.1f} um "
        f"wide, and not about {USUAL_UM:.0f}. Pass the right mpp=, which may be {likely_mpp:.3g}. "
        "If you are sure of the resolution, pass quality.resolution=false.",
        "wrong_mpp",
    )


def _blur_explains(patches: Pixels, diameter_um: float) -> bool:
    """Blur makes nuclei larger too, but leaves them softer for their size, or smeared one way.

    Where there is so little detail, spots that are too small are noise.
    """
    blocks = Measures.of(np.mean([measure_tile(patch).mean(axis=(1, 2)) for patch in patches], axis=0))
    focus = (blocks.fine / (blocks.coarse + 0.1)).min()
    if diameter_um < USUAL_UM:
        return bool(focus < 0.5)
    at_right_angles = (blocks.fine[::2] + 0.1) / (blocks.fine[1::2] + 0.1)
    return bool(focus < 0.255 or focus * diameter_um < 2.15 or np.abs(np.log(at_right_angles)).max() > 0.35)


def _patch(slide: Slide, place: Array) -> Pixels:
    row, column = np.minimum(place, np.array(slide.grid.shape) - PATCH_CELLS).tolist()
    return slide.read_cells(row, column, PATCH_CELLS, PATCH_CELLS, PX_PER_CELL)[:PATCH_PX, :PATCH_PX]


def _spread(items: Array, count: int) -> Array:
    """At most `count` of the items, evenly spaced."""
    count = min(count, len(items))
    return items[((np.arange(count) + 0.5) * len(items) / count).astype(int)]
