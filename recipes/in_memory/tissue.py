"""The training tissue in memory, and the pools of points that examples are drawn from."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import cv2
import numpy as np
import torch

from nodescout.core.geometry import Array, Pixels
from nodescout.data.dense_labels import NORMAL, TUMOR, UNKNOWN
from nodescout.models.spec import SCOUT_VIEW

SIDE_PX = SCOUT_VIEW.size_px
MASK_PX = 8  # a mask has one value for each square of this side: NORMAL, TUMOR, UNKNOWN or GLASS
GLASS = 3
TILES, BENIGN_KINDS = "tiles", ("node", "other")

# Each pool's share of the examples, by its kind of tissue and its label.
SHARES = {
    (TILES, TUMOR): 0.28,
    (TILES, NORMAL): 0.20,
    ("node", NORMAL): 0.04,
    ("other", NORMAL): 0.03,
    ("glands", TUMOR): 0.06,
    ("emboli", TUMOR): 0.025,
    ("lobular", TUMOR): 0.025,
    ("glands", UNKNOWN): 0.04,
    ("emboli", UNKNOWN): 0.01,
    ("lobular", UNKNOWN): 0.005,
    ("unlabelled", UNKNOWN): 0.04,
}
# Mined pools: the share of the examples, and how many of the worst false alarms each search adds.
MINED = {TILES: (0.06, 1500), "node": (0.06, 600), "other": (0.10, 2500)}


@dataclass(frozen=True)
class Pool:
    kind: str
    label: int
    share: float
    points: Array  # rows of: the picture's number, and the top and left of a view
    is_mined: bool = False


@dataclass(frozen=True)
class TrainingTissue:
    pictures: list[Pixels]  # at the scout's resolution
    kinds: list[str]  # of each picture
    pools: list[Pool]

    def view(self, point: Array) -> Pixels:
        number, top, left = point
        return np.ascontiguousarray(self.pictures[number][top : top + SIDE_PX, left : left + SIDE_PX])


def read_tiles(archives: list[Path]) -> tuple[Pixels, Array]:
    """The pixels and labels of zips with the folders normal/ and tumor/."""
    tiles, labels = [], []
    for path in archives:
        with ZipFile(path) as archive:
            for name in archive.namelist():
                tiles.append(cv2.imdecode(np.frombuffer(archive.read(name), np.uint8), cv2.IMREAD_COLOR_RGB))
                labels.append(TUMOR if name.startswith("tumor/") else NORMAL)
    return np.stack(tiles), np.array(labels)


def read_tissue(folder: Path, searches_kept: int = 8) -> TrainingTissue:
    """From `train*.zip`, and from each `KIND-NAME.jpg` with its mask, `KIND-NAME.png`.

    A mined pool holds the finds of about `searches_kept` searches.
    """
    paths = sorted(folder.glob("*.jpg"))
    with ThreadPoolExecutor() as threads:
        parts = list(threads.map(lambda path: cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), paths))
    kinds = [path.stem.partition("-")[0] for path in paths]
    tiles, labels = read_tiles(sorted(folder.glob("train*.zip")))

    points: dict[tuple[str, int], list[Array]] = {key: [] for key in SHARES}
    for number, (path, kind) in enumerate(zip(paths, kinds, strict=True)):
        mask = cv2.imread(str(path.with_suffix(".png")), cv2.IMREAD_GRAYSCALE)
        for label in NORMAL, TUMOR, UNKNOWN:
            if (kind, label) in points:
                points[kind, label].append(_points_on(mask == label, number, parts[number].shape[:2]))
    for label in NORMAL, TUMOR:
        points[TILES, label].append(np.outer(len(parts) + np.flatnonzero(labels == label), [1, 0, 0]))

    pools = [Pool(*key, SHARES[key], np.vstack(found)) for key, found in points.items() if found]
    pools += [_mined_pool(pool, searches_kept) for pool in pools if pool.label == NORMAL]
    return TrainingTissue([*parts, *tiles], kinds + [TILES] * len(tiles), pools)


def _points_on(chosen: Array, number: int, shape: tuple[int, ...]) -> Array:
    """The views whose centre is a chosen square, and that lie within the picture."""
    corners = np.argwhere(chosen) * MASK_PX + (MASK_PX - SIDE_PX) // 2
    corners = corners[((corners >= 0) & (corners + SIDE_PX <= shape)).all(axis=1)]
    return np.column_stack([np.full(len(corners), number), corners])


def _mined_pool(source: Pool, searches_kept: int) -> Pool:
    """Random points at first. They are in shared memory, so the loader's workers see each search's finds."""
    share, finds = MINED[source.kind]
    start = np.random.default_rng(0).choice(source.points, finds * searches_kept)
    return Pool(source.kind, NORMAL, share, torch.from_numpy(start).share_memory_().numpy(), is_mined=True)
