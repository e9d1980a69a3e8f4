"""Endless batches of augmented examples, with grafts among them."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from nodescout.core.geometry import Array, Pixels
from nodescout.data.augment import Augmentation
from nodescout.data.dense_labels import NORMAL, UNKNOWN
from nodescout.data.grafts import Grafting
from nodescout.data.patch import LabelledViews
from nodescout.data.sharpness import with_sharpness
from nodescout.data.splice import spliced
from nodescout.models.spec import SCOUT_LABEL_VIEW, SCOUT_VIEW
from recipes.in_memory.tears import torn
from recipes.in_memory.tissue import BENIGN_KINDS, TILES, Pool, TrainingTissue

AUGMENTATION = Augmentation(
    flips_and_turns=True,
    warp=0.5,
    mirror=0.03,
    stain=0.42,
    tone=0.32,
    sharpness=0.85,
    focus=0.3,
    blur=0.06,
    fade=0.08,
    jpeg=0.35,
    squash=0.1,
    ink=0.08,
)
GRAFTING = Grafting((SCOUT_VIEW,), (SCOUT_LABEL_VIEW,), min_tumor_share=0)
GRAFTED_SHARE, SPLICED_SHARE = 0.3, 0.08
HOST_SHARES = {TILES: 0.55, "node": 0.37, "other": 0.08}
SHIFTED_SHARE, MAX_SHIFT_PX = 0.45, 22


@dataclass
class Examples(IterableDataset):
    tissue: TrainingTissue
    batch_size: int
    # A teacher can label what the data does not: tissue outside the outlines, and the rim of a tile.
    with_unlabelled: bool
    torn_share: float = 0.0

    def __iter__(self) -> Iterator[tuple[Pixels, Array]]:
        cv2.setNumThreads(0)
        rng = np.random.default_rng(torch.initial_seed())
        pools = [pool for pool in self.tissue.pools if self.with_unlabelled or pool.label != UNKNOWN]
        hosts = [pool for pool in pools if pool.label == NORMAL and not pool.is_mined]
        while True:
            donors = self._choose(pools, [pool.share for pool in pools], rng)
            receivers = self._choose(hosts, [HOST_SHARES[pool.kind] for pool in hosts], rng)
            views, labels = zip(*map(self._example, donors, receivers, [rng] * len(donors)), strict=True)
            pixels = np.stack(views)[:, None]
            yield spliced(pixels, np.array(labels)[:, None], SPLICED_SHARE, rng), np.array(labels)

    def _choose(self, pools: list[Pool], shares: list[float], rng: np.random.Generator) -> list[Pool]:
        numbers = rng.choice(len(pools), self.batch_size, p=np.array(shares) / sum(shares))
        return [pools[number] for number in numbers]

    def _example(self, pool: Pool, hosts: Pool, rng: np.random.Generator) -> tuple[Pixels, int]:
        sharpness = AUGMENTATION.draw_sharpness(rng)

        def draw(source: Pool) -> LabelledViews:
            view = self.tissue.view(source.points[rng.integers(len(source.points))])
            return LabelledViews([with_sharpness(view, sharpness) if sharpness else view], [source.label])

        example = draw(pool)
        if pool.label != UNKNOWN and rng.random() < GRAFTED_SHARE:
            example = GRAFTING(example, draw(hosts), rng)
        (view,), (label,) = example.views, example.view_labels
        if self.with_unlabelled and not pool.is_mined and rng.random() < SHIFTED_SHARE:
            move = np.column_stack([np.eye(2), rng.integers(-MAX_SHIFT_PX, MAX_SHIFT_PX + 1, 2)])
            view = cv2.warpAffine(view, move, view.shape[:2], None, cv2.INTER_NEAREST, cv2.BORDER_REFLECT)
            label = label if pool.kind in BENIGN_KINDS else UNKNOWN
        if self.torn_share and rng.random() < self.torn_share:
            view = torn(view, rng)
        return AUGMENTATION([view], rng)[0], label


def batches(examples: Examples, workers: int, device: str) -> Iterator[tuple[Tensor, Tensor]]:
    """uint8 pixels, as a scout takes them, and labels."""
    context = "fork" if workers else None  # so that the workers share the tissue
    on_gpu = device == "cuda"
    loader = DataLoader(
        examples, None, num_workers=workers, multiprocessing_context=context, pin_memory=on_gpu
    )
    for pixels, labels in loader:
        yield pixels.to(device, non_blocking=True), labels.to(device, non_blocking=True)
