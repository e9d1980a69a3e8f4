"""Shards as Lightning reads them, for patch models and for the slide filter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from nodescout.data.prepare import ShardedData
from nodescout.data.records import TRAIN, VALID
from nodescout.data.shards import Sample
from nodescout.data.streams import balanced, thinned
from nodescout.errors import require
from nodescout.geometry import Array
from nodescout.parallel import allowed_cores, batched

Batch = tuple[Tensor, Tensor]
Decoder = Callable[[Sample, np.random.Generator | None], tuple[Array, list[int]]]  # augments if given an rng


@dataclass(frozen=True)
class Loader:
    batch_size: int = 32
    epoch_size: int | None = None  # samples, half of them tumour; None: twice the rarer class
    valid_size: int | None = None  # at most about this many validation samples, half of them tumour
    mined_share: float = 0.25  # of the normal samples, where there are mined ones
    workers: int | None = None  # None: none on a CPU, whose cores the network needs; all but one on a GPU

    def __post_init__(self) -> None:
        require(self.batch_size >= 2, "loader.batch_size must be at least 2.")
        require(0 <= self.mined_share <= 1, "loader.mined_share must be from 0 to 1.")
        for name in "epoch_size", "valid_size":
            require(
                getattr(self, name) is None or getattr(self, name) >= 2, f"loader.{name} must be at least 2."
            )


@dataclass(frozen=True)
class Batches(IterableDataset[Batch]):
    """One rank's batches of one epoch; each worker makes its share. `epoch` None is validation."""

    data: ShardedData
    decode: Decoder
    loader: Loader
    seed: int = 0
    epoch: int | None = None
    rank: int = 0
    ranks: int = 1

    def steps(self) -> int:
        size = self.loader.epoch_size or 2 * min(self.data.count(TRAIN, label) for label in (0, 1))
        return max(1, size // (self.loader.batch_size * self.ranks))

    def __iter__(self) -> Iterator[Batch]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        rng = None
        if self.epoch is None:
            samples = some_of(
                self.data, VALID, self.loader.valid_size, self.rank * workers + worker, self.ranks * workers
            )
        else:
            rng = np.random.default_rng([self.seed, self.epoch, self.rank, worker])
            mined = [shard for part in self.data.parts for shard in part.mined()]
            stream = balanced(
                self.data.shards(TRAIN, 0), self.data.shards(TRAIN, 1), mined, self.loader.mined_share, rng
            )
            samples = islice(stream, len(range(worker, self.steps(), workers)) * self.loader.batch_size)
        for batch in batched(samples, self.loader.batch_size):
            inputs, labels = zip(*(self.decode(sample, rng) for sample in batch), strict=True)
            yield torch.from_numpy(np.stack(inputs)), torch.tensor(labels)


class ShardDataModule(LightningDataModule):
    def __init__(self, data: ShardedData, decode: Decoder, loader: Loader, seed: int) -> None:
        super().__init__()
        self.data, self.decode, self.loader, self.seed = data, decode, loader, seed

    def train_dataloader(self) -> DataLoader[Batch]:
        """Made anew each epoch from the seed and the epoch's number, so a resumed run sees the same data."""
        assert self.trainer is not None
        return self._loader(self.trainer.current_epoch)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader(None)

    def batches(self, epoch: int | None) -> Batches:
        rank, ranks = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        return Batches(self.data, self.decode, self.loader, self.seed, epoch, rank, ranks)

    def _loader(self, epoch: int | None) -> DataLoader[Batch]:
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        workers = (
            on_gpu * min(allowed_cores() - 1, 16) if self.loader.workers is None else self.loader.workers
        )
        return DataLoader(self.batches(epoch), batch_size=None, num_workers=workers, pin_memory=on_gpu)


def some_of(
    data: ShardedData, split: str, limit: int | None, part: int = 0, parts: int = 1
) -> Iterator[Sample]:
    """The same samples every time: a whole split, or about `limit` of it with both classes alike."""
    for label in 0, 1:
        yield from thinned(data.shards(split, label), limit and limit // 2, part, parts)
