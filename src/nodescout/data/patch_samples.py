"""How a patch is stored in a shard: a JPEG for each view, and its labels."""

from dataclasses import dataclass, field, replace

import imagecodecs
import numpy as np

from nodescout.core.errors import NodeScoutError
from nodescout.core.geometry import Array
from nodescout.data.augment import Augmentation
from nodescout.data.dense_labels import dense_labels
from nodescout.data.grafts import Grafting
from nodescout.data.patch import LabelledViews, Patch
from nodescout.data.shards import Sample
from nodescout.data.sharpness import with_sharpness
from nodescout.data.streams import HOST

JPEG_QUALITY = 95  # with full-resolution colour, so that training sees what detection will


def encode_patch(patch: Patch) -> Sample:
    views = {
        f"view{index}.jpg": imagecodecs.jpeg8_encode(view, JPEG_QUALITY, subsampling="444")
        for index, view in enumerate(patch.pixels)
    }
    if patch.mask is not None:
        views["mask.png"] = imagecodecs.png_encode(patch.mask, level=1)
    labels = {"label": int(patch.label), "view_labels": [int(label) for label in patch.view_labels]}
    return views | {"json": labels | {"kind": patch.kind, "x": patch.x, "y": patch.y}}


def decode_patch(sample: Sample) -> LabelledViews:
    view_labels = sample["json"]["view_labels"]
    try:
        views = [imagecodecs.jpeg8_decode(sample[f"view{i}.jpg"]) for i in range(len(view_labels))]
        mask = imagecodecs.png_decode(sample["mask.png"]) if "mask.png" in sample else None
    except (imagecodecs.Jpeg8Error, imagecodecs.PngError, KeyError):
        raise NodeScoutError(
            f"{sample['__url__']} is damaged. Delete its folder, and it will be cut again."
        ) from None
    return LabelledViews(views, view_labels, mask)


def central_pixels(size_px: int, samples: list[Sample]) -> Array:
    """The samples' pixels as one batch. A scout's larger tiles give their middles."""
    return np.array([decode_patch(sample).centre(size_px).views for sample in samples])


@dataclass(frozen=True)
class PatchDecoder:
    """Turns a stored sample into a network's input and labels."""

    augment: Augmentation = field(default_factory=Augmentation)
    min_tumor_share: float = 0.0
    grafting: Grafting | None = None  # for the samples that come with a host
    crop_px: int | None = None  # a scout's view, if its larger tiles must share batches with plain ones

    def __call__(self, sample: Sample, rng: np.random.Generator | None) -> tuple[Array, list[int]]:
        """Pixels, augmented if there is an `rng`, and labels: the point's, then each view's or output's."""
        sharpness = self.augment.draw_sharpness(rng) if rng else None
        patch = self._decoded(sample, sharpness)
        if rng and self.grafting and HOST in sample:
            patch = self.grafting(patch, self._decoded(sample[HOST], sharpness), rng)
        views, masks = patch.views, [] if patch.mask is None else [patch.mask]
        if rng:
            images = self.augment(views + masks, rng)
            views, masks = images[: len(views)], images[len(views) :]
        labels = dense_labels(masks[0], self.min_tumor_share) if masks else patch.view_labels
        return np.stack(views), [max(patch.view_labels), *labels]

    def _decoded(self, sample: Sample, sharpness: float | None) -> LabelledViews:
        patch = decode_patch(sample)
        if self.crop_px:
            patch = patch.centre(self.crop_px)
        if sharpness:
            patch = replace(patch, views=[with_sharpness(view, sharpness) for view in patch.views])
        return patch
