"""Which of a mask's values, colours or channels are tumour: by convention, or by `classes.csv`.

What is tumour in a mask that has:

- Grey 0/1, or 0/255: 1 or 255. Refused if 255 runs all around the image's edge.
- Grey 0/1/2, as in CAMELYON: 2, in a pyramid or where it borders mostly on 1.
- Two colours, as RGB or a palette: The one that is not the background: black, white, or the palette's first.

Any other mask needs `classes.csv`, which names a class by its value (`1,tumor`), colour (`#c80000,tumor`) or
channel (`channel 2,ignore`). Once it names a value or a colour, it must name all but the background.
"""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from nodescout.annotations.classes import IGNORE, TUMOR, classes_file, read_meanings
from nodescout.annotations.formats.mask_pixels import MaskPixels
from nodescout.core.errors import NodeScoutError, require
from nodescout.core.geometry import Array, Mask

BLACK, WHITE = 0x000000, 0xFFFFFF
MAX_COLOURS = 64  # more come from resizing or JPEG, and are no classes
CLASSES_SHOWN = 8
CLEAR_RIM_SHARE = 0.75  # of the image's rim, that marks a colour as the background

Names = Mapping[int, tuple[str, ...]]  # for each value that occurs, what `classes.csv` may call it


class _AmbiguousError(Exception):
    """No convention tells which class is tumour. The text is why, and follows the file's name."""


def tumor_pixels(path: Path, mask: MaskPixels, has_tumor: bool | None) -> Mask:
    require(
        mask.opaque is None or mask.opaque.all(),
        f"{path} has transparent pixels, which may be tumour or not. Save it in grey, without alpha.",
    )
    meanings = read_meanings(path)
    if mask.has_channels:
        return _by_channel(path, mask.values, meanings)
    is_rgb = mask.values.ndim == 3
    values = _packed(mask.values) if is_rgb else mask.values
    present = _distinct(values)
    colours = _colours(mask, present)
    if is_rgb and not colours:
        values, present = mask.values[..., 0], [colour & 0xFF for colour in present]
    elif is_rgb and len(present) > MAX_COLOURS:
        values = _unblended(path, mask.values)
        colours = _colours(mask, present := _distinct(values))
    names = {value: _names(value, colours.get(value), is_rgb) for value in present}

    meant = {value: next((meanings[n] for n in names[value] if n in meanings), None) for value in present}
    try:
        if any(name.isdigit() or name.startswith("#") for name in meanings):
            unnamed = {value: names[value] for value in present if not meant[value]}
            if len(unnamed) > 1 or any(value and colours.get(value) != WHITE for value in unnamed):
                names = unnamed
                raise _AmbiguousError("has classes with no meaning yet")
            return np.isin(values, [value for value in present if meant[value] == TUMOR])
        if colours:
            return _by_colour(values, colours, is_rgb, has_tumor)
        return _by_grey_level(values, present, is_rgb, mask.is_pyramid, has_tumor)
    except _AmbiguousError as cause:
        raise _refusal(path, str(cause), names) from None


def _by_grey_level(
    values: Array, present: list[int], is_rgb: bool, is_pyramid: bool, has_tumor: bool | None
) -> Mask:
    top = present[-1]
    if top == 1:
        # In CAMELYON's 0/1/2 pyramids, a mask without tumour has only 0 and 1, and 1 is normal tissue.
        if is_pyramid and has_tumor is not False:
            raise _AmbiguousError("holds only 0 and 1, so 1 may be tumour or, on a normal slide, tissue")
        return values == (2 if has_tumor is False else 1)
    if top == 2 and 1 in present and not (is_pyramid or _lies_in_tissue(values)):
        raise _AmbiguousError("has areas of 2 apart from those of 1, unlike CAMELYON's tumour in tissue")
    if top in (0, 2):
        return values == 2
    if top == 65535:
        values = (values >> 8).astype(np.uint8)
    elif top != 255:
        raise _AmbiguousError(f"has values up to {top}, where 1, 2 or 255 would be tumour")
    if len(present) > 1 + (present[0] == 0) and _has_third_class(values):
        raise _AmbiguousError("has areas valued between 0 and 255, which may be tumour or not")
    tumor = values > 127
    if _rim_share(tumor) == 1 and (is_rgb or not tumor.all()):
        raise _AmbiguousError("is white all around, so white may be the background or tumour")
    return tumor


def _by_colour(values: Array, colours: dict[int, int], is_rgb: bool, has_tumor: bool | None) -> Mask:
    """One class on a background, which is black, white, or a palette's first colour."""
    if len(colours) > 2:
        raise _AmbiguousError("has several classes")
    neutral = [value for colour in (BLACK, WHITE) for value in colours if colours[value] == colour]
    backgrounds = {*neutral[:1], *([0] if 0 in colours and not is_rgb else [])}
    if len(colours) == 1 and not (backgrounds and (neutral or has_tumor is False)):
        raise _AmbiguousError("has one colour, which may be the background or tumour")
    if len(backgrounds) > 1:  # programs that choose a palette put its colours in either order
        backgrounds = {value for value in backgrounds if _rim_share(values == value) >= CLEAR_RIM_SHARE}
    if not backgrounds:
        raise _AmbiguousError("has two colours, and either may be the background")
    (background,) = backgrounds
    # A palette serves a whole project, in which index 2 is some second class.
    if not is_rgb and len(neutral) < 2 and set(colours) - {background, 0, 1, 255}:
        raise _AmbiguousError("has one class of several in its palette")
    tumor = values != background
    if _rim_share(tumor) == 1:
        raise _AmbiguousError("has two colours, and either may be the background")
    return tumor


def _by_channel(path: Path, channels: Array, meanings: Mapping[str, str]) -> Mask:
    names = [f"channel {number + 1}" for number in range(channels.shape[2])]
    marked = {number: name for number, name in enumerate(names) if channels[..., number].any()}
    if unnamed := {number: (name,) for number, name in marked.items() if name not in meanings}:
        raise _refusal(path, "has a channel for each of several classes", unnamed)
    chosen = channels[..., [number for number, name in marked.items() if meanings[name] == TUMOR]]
    return (chosen > chosen.max(initial=0) / 2).any(axis=2)


def _refusal(path: Path, cause: str, names: Names) -> NodeScoutError:
    listed = [" or ".join(map(repr, each)) for each in names.values()]
    more = f" and {len(listed) - CLASSES_SHOWN} more" if len(listed) > CLASSES_SHOWN else ""
    return NodeScoutError(
        f"{path} {cause}. Give each of {', '.join(listed[:CLASSES_SHOWN])}{more} a line in "
        f"{classes_file(path)}: its name, a comma, and {TUMOR} or {IGNORE}."
    )


def _names(value: int, colour: int | None, is_rgb: bool) -> tuple[str, ...]:
    if colour is None:
        return (str(value), f"#{value * 0x010101:06x}") if is_rgb else (str(value),)
    return (f"#{colour:06x}",) if is_rgb else (str(value), f"#{colour:06x}")


def _colours(mask: MaskPixels, present: list[int]) -> dict[int, int]:
    """The colour of each value. Empty for a mask in plain grey, however it is stored."""
    if mask.values.ndim == 3:
        is_grey = all(colour == (colour & 0xFF) * 0x010101 for colour in present)
        return {} if is_grey else {colour: colour for colour in present}
    if mask.palette is None:
        return {}
    palette = _packed(mask.palette[None])[0].tolist()
    is_grey = all(palette[value] == value * 0x010101 for value in present)
    return {} if is_grey else {value: palette[value] for value in present}


def _packed(rgb: Array) -> Array:
    """Each colour as the number 0xRRGGBB."""
    rgb = rgb if rgb.dtype == np.uint8 else (rgb >> 8 if rgb.max() > 255 else rgb).astype(np.uint8)
    packed = cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2BGRA).view("<u4")[..., 0]
    packed &= WHITE
    return packed


def _distinct(values: Array) -> list[int]:
    """Sorts only the values that start a run, which in a mask are few."""
    starts = values[:, 1:][values[:, 1:] != values[:, :-1]]
    return np.union1d(values[:, 0], starts).tolist()


def _unblended(path: Path, rgb: Array) -> Array:
    """A two-colour mask as it was before resizing or JPEG blended its borders."""
    packed = _packed(rgb)
    sample, counts = np.unique(packed.ravel()[:: 1 + packed.size // 10**6], return_counts=True)
    shades = (sample[:, None] >> np.array([16, 8, 0]) & 0xFF).astype(np.float32)
    first = int(counts.argmax())
    apart = np.abs(shades - shades[first]).max(axis=1)
    second = int((counts * (apart > apart.max() / 2)).argmax())
    ends = (shades[[first, second]] / 255).round().clip(0, 1) * 255
    direction = shades[second] - shades[first]
    along = (shades - shades[first]) @ direction / (direction @ direction)
    off_line = np.abs(shades - shades[first] - along[:, None] * direction).max(axis=1) > 64
    require(
        counts[off_line].sum() < 0.05 * counts[apart > 64].sum() and (ends[0] != ends[1]).any(),
        f"{path} has {len(sample)} colours or more. Save it without loss, with one colour for each class.",
    )
    middle = (shades[first] + shades[second]) @ direction / 2
    is_second = cv2.transform(rgb.astype(np.float32), direction[None]) > middle
    return _packed(ends[None].astype(np.uint8))[0][is_second.view(np.uint8)]


def _lies_in_tissue(values: Array) -> bool:
    """Whether the areas of 2 border on 1 more than on 0."""
    around = cv2.dilate((values == 2).view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    on_glass, on_tissue, _ = np.bincount(values[around], minlength=3)
    return bool(on_tissue >= on_glass)


def _has_third_class(values: Array) -> bool:
    """Whether there is a flat area of an in-between value. Resizing and JPEG leave them only on borders."""
    between = (values > 1) & (values < 250)
    spread = cv2.morphologyEx(values.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((11, 11), np.uint8))
    return bool((between & (spread == 0)).any())


def _rim_share(mask: Mask) -> float:
    return float(np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean())
