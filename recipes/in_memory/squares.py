"""Endless augmented squares of tissue, each large enough for many of a scout's answers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nodescout.core.geometry import Pixels
from nodescout.data.dense_labels import NORMAL, TUMOR
from nodescout.data.grafts import Ellipse, blend, mean_density, with_density_gain
from nodescout.data.patch import LabelledViews
from nodescout.data.sharpness import with_sharpness
from nodescout.engines.tiles import side_px
from nodescout.models.spec import SCOUT_VIEW
from recipes.in_memory.examples import AUGMENTATION, GRAFTING
from recipes.in_memory.tissue import SIDE_PX, TILES, Pool, TrainingTissue

SQUARE_STEPS = 8
SQUARE_PX = side_px(SQUARE_STEPS)
MAX_GRAFTS, MILDER_SHARE = 3, 0.5
RECOLOURED_SHARE, RECOLOURED_UM = 0.4, (50, 88)  # of the tumour; the diameters of such grafts
MILDER = replace(AUGMENTATION, stain=0.2, tone=0.15, warp=0.2, focus=0.1, jpeg=0.1)


@dataclass
class Squares:
    """Parts of slides and mosaics of tiles, with small grafts in many."""

    tissue: TrainingTissue
    rng: np.random.Generator

    def __iter__(self) -> Iterator[Pixels]:
        donors = [pool for pool in self.tissue.pools if pool.label == TUMOR]
        hosts = [pool for pool in self.tissue.pools if pool.label == NORMAL]
        while True:
            pool = self._choose(self.tissue.pools)
            square = self._mosaic(pool) if pool.kind == TILES else self._part(pool)
            for _ in range(self.rng.integers(MAX_GRAFTS + 1) if pool.label == NORMAL else 0):
                self._graft(self._view(self._choose(donors)), square)
            if pool.label == TUMOR and self.rng.random() < RECOLOURED_SHARE:
                square = _in_colours_of(self._view(self._choose(hosts)), square)
            if sharpness := AUGMENTATION.draw_sharpness(self.rng):
                square = with_sharpness(square, sharpness)
            yield (MILDER if self.rng.random() < MILDER_SHARE else AUGMENTATION)([square], self.rng)[0]

    def _choose(self, pools: list[Pool]) -> Pool:
        # A slide is mostly benign, and that is where the gate has to be sure.
        shares = np.array([pool.share * (1 if pool.label == NORMAL else 0.4) for pool in pools])
        return pools[self.rng.choice(len(pools), p=shares / shares.sum())]

    def _view(self, pool: Pool) -> Pixels:
        return self.tissue.view(self.rng.choice(pool.points))

    def _mosaic(self, pool: Pool) -> Pixels:
        across = SQUARE_PX // SIDE_PX + 1
        mosaic = np.vstack([np.hstack([self._view(pool) for _ in range(across)]) for _ in range(across)])
        top, left = self.rng.integers(len(mosaic) - SQUARE_PX + 1, size=2)
        return mosaic[top : top + SQUARE_PX, left : left + SQUARE_PX].copy()

    def _part(self, pool: Pool) -> Pixels:
        number, *corner = self.rng.choice(pool.points)
        picture = self.tissue.pictures[number]
        last = np.array(picture.shape[:2]) - SQUARE_PX
        top, left = np.clip(np.array(corner) - (SQUARE_PX - SIDE_PX) // 2, 0, last)
        return picture[top : top + SQUARE_PX, left : left + SQUARE_PX].copy()

    def _graft(self, donor: Pixels, square: Pixels) -> None:
        top, left = self.rng.integers(SQUARE_PX - SIDE_PX + 1, size=2)
        host = square[top : top + SIDE_PX, left : left + SIDE_PX]
        if self.rng.random() < RECOLOURED_SHARE:
            outline = Ellipse(*self.rng.uniform(*RECOLOURED_UM, 2))
            host[:] = blend(_in_colours_of(host.copy(), donor), host.copy(), outline.opacity(SCOUT_VIEW))
            return
        pair = LabelledViews([donor], [TUMOR]), LabelledViews([host.copy()], [NORMAL])
        host[:] = GRAFTING(*pair, self.rng).views[0]


def _in_colours_of(host: Pixels, tumor: Pixels) -> Pixels:
    """With no limit, so that the gate also passes tumour as pale as fat or as red as blood."""
    return with_density_gain(tumor, mean_density(host) / np.maximum(mean_density(tumor), 0.01))
