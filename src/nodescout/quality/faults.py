"""The rules that tell from a block's measures whether it is inked, out of focus or faded.

A density here is the share of the light that a block absorbs. The numbers in each rule part real tissue of
many kinds from degraded tumour, so check any change with `benchmarks/quality.py`.
"""

from typing import NamedTuple

import numpy as np

from nodescout.core.geometry import Array, Mask
from nodescout.quality.checks import QualityChecks
from nodescout.quality.measures import BLUE, GREEN, RED, Measures

USUAL_WHITE, DIMMEST_WHITE = 240.0, 205.0  # so that ink over everything is not taken for the lamp's colour
# Light passes between cells, so every block of H&E has a pixel at least this bright, as a share of white.
MIN_BRIGHTEST = np.array([[0.7], [0.45], [0.6]], np.float32)
USUAL_BRIGHTEST, DARKEST_STAIN = 0.92, 0.9  # on a darker slide those limits fall, by up to this factor
NUCLEAR_DENSITY = 0.04, 0.1  # of red, on a pale and on a usual slide. Fat and bare collagen absorb less
NOISE_SHARE = 0.02  # of the light absorbed: detail this weak is taken for noise
RED_OF_EOSIN = 0.08  # the share of red that it absorbs where it is darkest
PALEST_COLLAGEN = 0.15  # the share of green that its darkest fibres absorb
DENSEST_SERUM = 0.58  # of green
GLASS_DETAIL = 1.5, 2.0  # grey levels that scum on the glass reaches: in a clean scan, and in a noisy one
MIN_GLASS_BLOCKS = 50  # to tell which it is


class Faults(NamedTuple):
    """What is true of each block."""

    cellular: Mask  # stained enough to hold nuclei
    out_of_focus: Mask
    lifted: Mask  # out of focus and very dark, as a fold is, or tissue beyond the coverslip
    pale: Mask  # with no dark nucleus in the block or its neighbours. It need not be tissue
    faded: Mask  # pale, and patterned as cells are
    inked: Mask
    bare_ink: Mask  # inked, with no tissue showing through
    dim: Mask  # with no bright gap between cells, as under thin ink or a deep stain


def find_faults(blocks: Measures, tissue: Mask, checks: QualityChecks) -> Faults:
    """Judges a flat list of one slide's blocks. `tissue` marks those that hold some."""
    white = _white(blocks)
    density = np.maximum(1 - blocks.mean / white, 0)
    judged = tissue & ~_is_smooth_pink(blocks, density)
    cellular = soft = pale = faded = inked = bare_ink = np.zeros_like(tissue)
    if judged.any():
        cellular = judged & _could_hold_nuclei(blocks, density, white, judged)
        soft = cellular & (_focus(blocks, white) < checks.min_focus)
        # On a slide with no dark nucleus anywhere, all is faded but plain serum.
        pale = faded = judged | (tissue & (density[GREEN] < PALEST_COLLAGEN))
        if _percentile(blocks.darkest[RED][judged], 1) < white[RED] * (1 - checks.min_contrast):
            pale, scum = _lacks_dark_nuclei(blocks, white, checks), _detail_of_scum(blocks, tissue, white)
            faded = pale & (judged | ~tissue) & _shows_faded_cells(blocks, density, white, scum, checks)
    if checks.stain:
        # Blur darkens the brightest pixels too, but leaves the tissue's colours and its wider pattern.
        unlike_tissue = (blocks.range[RED] < 7) | (blocks.mean.min(axis=0) < 0.33 * blocks.mean.max(axis=0))
        inked = tissue & _is_dark(blocks, white.max()) & (~soft | unlike_tissue)
        inked |= judged & ~soft & (_is_veiled(blocks, density, white) | _is_tinted_red(blocks))
        shows_tissue = blocks.detail.max(axis=0) > 2 + 0.04 * np.maximum(blocks.mean[RED], blocks.mean[GREEN])
        bare_ink = inked & unlike_tissue & ~shows_tissue
    lifted = soft & (blocks.mean.max(axis=0) < 0.42 * white.max())
    dim = tissue & ~soft & _is_dim(blocks, white.max()) & checks.stain
    return Faults(cellular, soft, lifted, pale, faded, inked, bare_ink, dim)


def _white(blocks: Measures) -> Array:
    """The colour of bare glass, as a column."""
    white = _percentile(blocks.brightest, 99)
    is_tinted = white.min() < 0.8 * white.max()
    return np.maximum(white, USUAL_WHITE if is_tinted else DIMMEST_WHITE)


def _is_smooth_pink(blocks: Measures, density: Array) -> Mask:
    """Serum, colloid and hyaline have no nuclei, and are smooth when they are sharp."""
    is_pink = (density[RED] < 0.45 * density[GREEN]) & (density[GREEN] < DENSEST_SERUM)
    return is_pink & (blocks.range[GREEN] < 12)


def _could_hold_nuclei(blocks: Measures, density: Array, white: Array, judged: Mask) -> Mask:
    """Haematoxylin absorbs red, and blur keeps the mean colour. Dirt absorbs red too, but is grey."""
    enough = np.clip(_percentile(density[RED][judged], 99) / 3, *NUCLEAR_DENSITY)
    is_stained = 2 * density[GREEN] > density[RED] + density[BLUE] + 0.02
    return is_stained & (blocks.own_red < white[RED] * (1 - enough))


def _focus(blocks: Measures, white: Array) -> Array:
    """Fine detail as a share of coarse detail, in the most blurred direction."""
    noise = NOISE_SHARE * (white[GREEN] - blocks.mean[GREEN])
    return ((blocks.fine - noise) / (blocks.coarse + 0.1)).min(axis=0).clip(0)


def _lacks_dark_nuclei(blocks: Measures, white: Array, checks: QualityChecks) -> Mask:
    """Nuclei show in red. Where eosin is left, it absorbs some red too."""
    has_eosin = blocks.darkest[GREEN] <= white[GREEN] * (1 - checks.min_contrast)
    return blocks.darkest_red > white[RED] * (1 - checks.min_contrast - RED_OF_EOSIN * has_eosin)


def _detail_of_scum(blocks: Measures, tissue: Mask, white: Array) -> float:
    """The detail that this slide's glass may show. Where it shows none at all, it was not scanned."""
    detail = blocks.detail[GREEN]
    on_glass = detail[~tissue & (detail > 0) & (blocks.mean[GREEN] > 0.9 * white[GREEN])]
    if len(on_glass) < MIN_GLASS_BLOCKS:
        return GLASS_DETAIL[1]
    return float(np.clip(4 * _percentile(on_glass, 50)[0], *GLASS_DETAIL))


def _shows_faded_cells(
    blocks: Measures, density: Array, white: Array, scum: float, checks: QualityChecks
) -> Mask:
    """Tells faded cells from tissue that never had many nuclei: fat, collagen, lymph and blood."""
    span, detail = blocks.range[GREEN], blocks.detail
    contrast = 1 - blocks.darkest[GREEN] / white[GREEN]
    is_tinted = (blocks.mean[RED] + blocks.mean[BLUE]) / 2 - blocks.mean[GREEN] > 0.25 * detail[GREEN]
    both_dyes = is_tinted & (contrast < checks.min_contrast) & (density[RED] > 0.3 * density[GREEN])
    # Without haematoxylin, cells still show in green. So does blood, but it is dark, and absorbs blue.
    haematoxylin = (detail[GREEN] > 14) & (detail[RED] < 0.55 * detail[GREEN])
    haematoxylin &= (density[BLUE] < 0.75 * density[GREEN]) | (contrast < 0.6)
    # Sparse cells in pale stroma show less, so they must be blobs that leave next to no trace in red.
    is_blobby = blocks.fine.sum(axis=0) < 0.45 * blocks.coarse.sum(axis=0)
    sparse = is_blobby & (detail[GREEN] > 5) & (detail[RED] < 0.4 * detail[GREEN])
    may_be_collagen = both_dyes & ~sparse & (contrast > PALEST_COLLAGEN)  # so the pattern must be plainer
    is_filled = blocks.brightest[GREEN] - blocks.mean[GREEN] > np.where(may_be_collagen, 0.28, 0.2) * span
    is_busy = detail[GREEN] > np.maximum(np.where(may_be_collagen, 0.165, 0.135) * span, scum)
    is_fibrous = blocks.coarse.min(axis=0) <= 0.6 * blocks.coarse.max(axis=0)
    is_fine_grained = blocks.fine.sum(axis=0) >= 0.68 * blocks.coarse.sum(axis=0) + 1.5  # noise adds that
    is_fine_grained &= detail[GREEN] < 0.22 * span  # lymphocytes are as fine, but busier
    return (both_dyes | haematoxylin | sparse) & is_filled & is_busy & ~is_fibrous & ~is_fine_grained


def _is_dark(blocks: Measures, white: float) -> Mask:
    """Ink lies over the gaps between cells as well, so nothing under it is bright."""
    usual = _percentile(blocks.brightest, 50) / (USUAL_BRIGHTEST * white)
    too_dark = blocks.brightest < MIN_BRIGHTEST * white * usual.clip(DARKEST_STAIN, 1)
    # Packed blood leaves no gaps either. It is red and grainy in green. Its nuclei, if it has any, are dark.
    has_few_nuclei = blocks.detail[RED] < 0.8 * blocks.detail[GREEN]
    blood = (
        (blocks.brightest[BLUE] > 0.95 * blocks.brightest[GREEN])
        & (blocks.range[GREEN] > np.maximum(0.55 * blocks.brightest[GREEN], 50))
        & (blocks.detail[RED] < 1.5 * blocks.detail[GREEN])
        & (blocks.mean[RED] > blocks.mean[BLUE])
        & (has_few_nuclei | (blocks.darkest_red < 0.52 * white))
    )
    return too_dark[RED] | ((too_dark[GREEN] | too_dark[BLUE]) & ~blood)


def _is_dim(blocks: Measures, white: float) -> Mask:
    """Violet and pink ink dim the gaps in green, and orange ink in blue. Packed blood is redder."""
    red, green, blue = blocks.mean
    in_green = (blocks.brightest[GREEN] < 0.66 * white) & (blue > 0.72 * red)
    return in_green | ((blocks.brightest[BLUE] < 0.76 * white) & (blue < 1.25 * green))


def _is_tinted_red(blocks: Measures) -> Mask:
    """Thin red or pink ink halves the green of the gaps, and with it the detail in green."""
    dim_gaps = blocks.brightest[GREEN] < 0.57 * blocks.brightest[RED]
    return dim_gaps & (blocks.detail[RED] > 1.52 * blocks.detail[GREEN])


def _is_veiled(blocks: Measures, density: Array, white: Array) -> Mask:
    """Dense, with little contrast, as under an ink that covers. Serum is so too, but paler and pink."""
    denser_than_serum = (density[GREEN] > DENSEST_SERUM) | (density[RED] > 0.35)
    return denser_than_serum & (blocks.range[GREEN] < 0.2 * white[GREEN])


def _percentile(values: Array, percent: float) -> Array:
    """Along the last axis, from a few thousand of the values."""
    some = values[..., :: values.shape[-1] // 8192 | 1]
    return np.percentile(some, percent, axis=-1, keepdims=True).astype(np.float32)
