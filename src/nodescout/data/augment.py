"""Changes that leave a label true. Each is drawn once for a point, and all its views get the same."""

from dataclasses import dataclass

import cv2
import imagecodecs
import numpy as np

from nodescout.errors import require
from nodescout.geometry import Array, Pixels

# Optical densities of haematoxylin and eosin (Ruifrok and Johnston 2001), and what is left over.
_DYES = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
STAINS = np.vstack([_DYES, np.cross(*_DYES)]).T
LOG_LEVELS = np.log((np.arange(256, dtype=np.float32) + 1) / 256)


@dataclass(frozen=True)
class Augmentation:
    """All zeros and false is the DMC paper's: none."""

    flips_and_turns: bool = False
    stain: float = 0.0  # each dye's strength changes by up to this, as a log ratio; its hue changes too
    focus: float = 0.0  # the share of points that are blurred or sharpened
    jpeg: float = 0.0  # the share of points that are compressed again

    def __post_init__(self) -> None:
        require(
            all(0 <= value <= 1 for value in vars(self).values()),
            "Every augment.* setting must be from 0 to 1.",
        )

    def __call__(self, views: Pixels, rng: np.random.Generator) -> Pixels:
        images: list[Array] = list(views)
        if self.flips_and_turns:
            transpose, flip = rng.integers(2), int(rng.integers(-1, 3))
            images = [cv2.transpose(image) if transpose else image for image in images]
            images = [cv2.flip(image, flip) if flip < 2 else image for image in images]
        if self.stain:
            change = self._stain_change(rng)
            images = [_restain(image, change) for image in images]
        if rng.random() < self.focus:
            sigma, sharpen = rng.uniform(0.5, 1.5), rng.uniform(-1, 1)  # -1 is the blurred image itself
            blurred = (cv2.GaussianBlur(image, (0, 0), sigma) for image in images)
            images = [
                cv2.addWeighted(a, 1 + sharpen, b, -sharpen, 0) for a, b in zip(images, blurred, strict=True)
            ]
        if rng.random() < self.jpeg:
            quality = int(rng.integers(40, 91))
            images = [imagecodecs.jpeg8_decode(imagecodecs.jpeg8_encode(image, quality)) for image in images]
        return np.stack(images)

    def _stain_change(self, rng: np.random.Generator) -> Array:
        """An affine map of log intensity: unmix the dyes, mix them with other strengths and hues, relight."""
        others = (STAINS + rng.uniform(-0.3, 0.3, (3, 3)) * self.stain) * np.exp(
            rng.uniform(-1, 1, 3) * self.stain
        )
        light = (rng.uniform(-0.2, 0.2) + rng.uniform(-0.1, 0.1, 3)) * self.stain
        return np.column_stack([others @ np.linalg.inv(STAINS), light])


def _restain(image: Array, change: Array) -> Array:
    intensity = cv2.exp(cv2.transform(cv2.LUT(image, LOG_LEVELS), change))
    return cv2.convertScaleAbs(intensity, alpha=256, beta=-1)
