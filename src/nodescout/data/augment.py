"""Augmentation: random changes of geometry, colour and focus, the same for all the views of a point."""

from collections.abc import Sequence
from colorsys import hsv_to_rgb
from dataclasses import dataclass

import cv2
import numpy as np

from nodescout.core.errors import require
from nodescout.core.geometry import Array

# Optical densities of haematoxylin and eosin (Ruifrok and Johnston 2001), and what is left over.
_DYES = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
STAINS = np.vstack([_DYES, np.cross(*_DYES)]).T
LOG_LEVELS = np.log((np.arange(256, dtype=np.float32) + 1) / 256)
MAX_ZOOM, MAX_SHIFT_PX = 0.15, 4  # a log ratio; pixels
BLUR_SD_PX = 1.0, 3.0
SHARPNESS = 0.52, 1.0  # from a soft scan to nearly a PatchCamelyon tile
FADED_TO = 0.25, 0.7  # of the optical density
FADING_DYES = (1, 1, 1), (1, 0, 0), (0, 1, 0)  # all, haematoxylin alone, or eosin alone
DYE_SHARE = 0.8  # of the inks
MAX_SQUASH = 1.8  # length over width
MAX_INK_LAYERS, MAX_INK_OPACITY = 0.6, 0.45  # thicker ink is for the quality checks to find


@dataclass(frozen=True)
class Augmentation:
    """How strong each change is. The defaults change nothing, as in the DMC paper."""

    flips_and_turns: bool = False
    warp: float = 0.0  # the share of points that are turned by any angle, rescaled and shifted a little
    mirror: float = 0.0  # the share of points with one side a mirror image, as past the edge of a scan
    stain: float = 0.0  # each dye's strength changes by up to this, as a log ratio; its hue changes too
    tone: float = 0.0  # contrast and saturation change by up to this, as a log ratio; the tint changes too
    sharpness: float = 0.0  # the share of points that are given a random sharpness, whatever they had
    focus: float = 0.0  # the share of points that are blurred or sharpened
    blur: float = 0.0  # the share of points that are out of focus, by an SD of up to 3 px
    fade: float = 0.0  # the share of points in which a dye or both have faded, to as little as a quarter
    jpeg: float = 0.0  # the share of points that are compressed again
    squash: float = 0.0  # the share of points that are drawn out in one direction, as crushed tissue is
    ink: float = 0.0  # the share of points that lie under thin ink of any colour

    def __post_init__(self) -> None:
        require(
            all(0 <= value <= 1 for value in vars(self).values()),
            "Every augment.* setting must be from 0 to 1.",
        )

    def __call__(self, images: Sequence[Array], rng: np.random.Generator) -> list[Array]:
        """Augments a point's views. Masks may follow them: these are moved alike, and never recoloured."""
        images = self._moved(list(images), rng)
        views = sum(image.ndim == 3 for image in images)
        return self._recoloured(images[:views], rng) + images[views:]

    def draw_sharpness(self, rng: np.random.Generator) -> float | None:
        """The sharpness to give a point, if any. It comes first, so that a graft and its host share it."""
        if self.sharpness and rng.random() < self.sharpness:
            return float(np.exp(rng.uniform(*np.log(SHARPNESS))))
        return None

    def _moved(self, images: list[Array], rng: np.random.Generator) -> list[Array]:
        if self.mirror and rng.random() < self.mirror:
            kept = round(len(images[0]) * rng.uniform(0.5, 0.7))  # the centre always stays
            added = len(images[0]) - kept
            images = [
                cv2.copyMakeBorder(image[:kept], 0, added, 0, 0, cv2.BORDER_REFLECT) for image in images
            ]
        if self.flips_and_turns:
            transpose, flip = rng.integers(2), int(rng.integers(-1, 3))
            images = [cv2.transpose(image) if transpose else image for image in images]
            images = [cv2.flip(image, flip) if flip < 2 else image for image in images]
        if self.warp:
            size, shift = len(images[0]), rng.uniform(-MAX_SHIFT_PX, MAX_SHIFT_PX, 2)
            if rng.random() < self.warp:
                zoom = np.exp(rng.uniform(-MAX_ZOOM, MAX_ZOOM))
                move = cv2.getRotationMatrix2D(((size - 1) / 2,) * 2, rng.uniform(0, 90), zoom)
                method = cv2.INTER_CUBIC
            else:  # the others move by whole pixels, and stay as sharp as they were
                move, method = np.eye(2, 3), cv2.INTER_NEAREST
            move = move + np.column_stack([np.zeros((2, 2)), shift])
            images = [_warped(image, move, method) for image in images]
        if self.squash and rng.random() < self.squash:
            move = _squashing(len(images[0]), rng)
            images = [_warped(image, move, cv2.INTER_CUBIC) for image in images]
        return images

    def _recoloured(self, images: list[Array], rng: np.random.Generator) -> list[Array]:
        if self.stain:
            change = self._stain_change(rng)
            images = [_restain(image, change) for image in images]
        if rng.random() < self.focus:
            sigma, sharpen = rng.uniform(0.5, 1.5), rng.uniform(-1, 1)  # -1 is the blurred image itself
            blurred = (cv2.GaussianBlur(image, (0, 0), sigma) for image in images)
            images = [
                cv2.addWeighted(a, 1 + sharpen, b, -sharpen, 0) for a, b in zip(images, blurred, strict=True)
            ]
        if self.blur and rng.random() < self.blur:
            sigma = rng.uniform(*BLUR_SD_PX)
            images = [cv2.GaussianBlur(image, (0, 0), sigma) for image in images]
        if self.fade and rng.random() < self.fade:
            left = np.where(FADING_DYES[rng.integers(len(FADING_DYES))], rng.uniform(*FADED_TO), 1)
            change = (STAINS * left) @ np.linalg.inv(STAINS) @ np.eye(3, 4)
            images = [_restain(image, change) for image in images]
        if self.ink and rng.random() < self.ink:
            change = _ink_change(rng)
            images = [cv2.transform(image, change) for image in images]
        if rng.random() < self.jpeg:
            quality = int(rng.integers(40, 91))
            images = [_recompressed(image, quality) for image in images]
        if self.tone:
            change = self._tone_change(np.array(cv2.mean(images[0])[:3]), rng)
            images = [cv2.transform(image, change) for image in images]
        return images

    def _tone_change(self, mean: Array, rng: np.random.Generator) -> Array:
        """An affine map of RGB, as between scanners."""
        contrast, saturation = np.exp(rng.uniform(-self.tone, self.tone, 2))
        saturate = saturation * np.eye(3) + (1 - saturation) / 3
        tint = rng.uniform(-40, 40, 3) * self.tone
        return np.column_stack([contrast * saturate, (1 - contrast) * saturate @ mean + tint])

    def _stain_change(self, rng: np.random.Generator) -> Array:
        """An affine map of log intensity: unmix the dyes, mix them with other strengths and hues, relight."""
        others = (STAINS + rng.uniform(-0.3, 0.3, (3, 3)) * self.stain) * np.exp(
            rng.uniform(-1, 1, 3) * self.stain
        )
        light = (rng.uniform(-0.2, 0.2) + rng.uniform(-0.1, 0.1, 3)) * self.stain
        return np.column_stack([others @ np.linalg.inv(STAINS), light])


def _warped(image: Array, move: Array, method: int) -> Array:
    method = method if image.ndim == 3 else cv2.INTER_NEAREST
    return cv2.warpAffine(image, move, image.shape[:2], None, method, cv2.BORDER_REFLECT)


def _squashing(size_px: int, rng: np.random.Generator) -> Array:
    """An affine map that keeps the centre and every area."""
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180), 1)[:, :2]
    linear = turn.T @ np.diag(MAX_SQUASH ** (rng.random() * np.array([0.5, -0.5]))) @ turn
    return np.column_stack([linear, (np.eye(2) - linear).sum(axis=1) * (size_px - 1) / 2])


def _ink_change(rng: np.random.Generator) -> Array:
    """An affine map of RGB: a dye that filters the light, or a paint that covers."""
    colour = np.array(hsv_to_rgb(rng.random(), rng.uniform(0.5, 0.85), rng.uniform(0.6, 1)))
    if rng.random() < DYE_SHARE:
        return colour[:, None] ** rng.uniform(0, MAX_INK_LAYERS) * np.eye(3, 4)
    opacity = rng.uniform(0, MAX_INK_OPACITY)
    return np.column_stack([(1 - opacity) * np.eye(3), opacity * 255 * colour])


def _recompressed(image: Array, quality: int) -> Array:
    _, stream = cv2.imencode(
        ".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality]
    )
    return np.asarray(cv2.imdecode(stream, cv2.IMREAD_COLOR_RGB))


def _restain(image: Array, change: Array) -> Array:
    intensity = cv2.exp(cv2.transform(cv2.LUT(image, LOG_LEVELS), change))
    return cv2.convertScaleAbs(intensity, alpha=256, beta=-1)
