"""The order in which samples leave their shards."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from nodescout.data.shards import Sample, Shard

OPEN_SHARDS = 32  # a shard is one part of one slide, so mixing has to come from reading many at once
BUFFER = 512
SHARDS_PER_WORKER = 4  # with fewer, shards of unequal size would weigh samples too unequally


def shuffled_forever(shards: Sequence[Shard], rng: np.random.Generator) -> Iterator[Sample]:
    """Every sample once, in random order, and then again in another."""
    while True:
        buffer: list[Sample] = []
        for sample in _interleaved([shards[index] for index in rng.permutation(len(shards))], rng):
            buffer.append(sample)
            if len(buffer) > BUFFER:
                yield buffer.pop(rng.integers(len(buffer)))
        yield from (buffer[index] for index in rng.permutation(len(buffer)))


def balanced(
    normal: Sequence[Shard],
    tumor: Sequence[Shard],
    mined: Sequence[Shard],
    mined_share: float,
    rng: np.random.Generator,
) -> Iterator[Sample]:
    """Tumour and normal by turns, without end. `mined_share` of the normal ones are hard examples."""
    normals, tumors, hard = (shuffled_forever(shards, rng) for shards in (normal, tumor, mined))
    while True:
        yield next(tumors)
        yield next(hard if mined and mined_share and rng.random() < mined_share else normals)


def dealt(shards: Sequence[Shard], worker: int, workers: int, rng: np.random.Generator) -> Sequence[Shard]:
    """A worker's own shards, given the same `rng` in each. A few shards are shared by all the workers."""
    if len(shards) < SHARDS_PER_WORKER * workers:
        return shards
    return [shards[index] for index in rng.permutation(len(shards))[worker::workers]]


def thinned(shards: Sequence[Shard], limit: int | None, part: int = 0, parts: int = 1) -> Iterator[Sample]:
    """Every sample, or about `limit` evenly spread ones. The parts together give each of those once."""
    step = max(1, round(sum(shard.samples for shard in shards) / limit)) if limit else 1
    before = 0
    for number, shard in enumerate(shards):
        if number % parts == part and -before % step < shard.samples:
            yield from islice(shard.read(), -before % step, None, step)
        before += shard.samples


def _interleaved(shards: list[Shard], rng: np.random.Generator) -> Iterator[Sample]:
    readers: list[Iterator[Sample]] = []
    while shards or readers:
        while shards and len(readers) < OPEN_SHARDS:
            readers.append(shards.pop().read())
        index = rng.integers(len(readers))
        if (sample := next(readers[index], None)) is None:
            readers.pop(index)
        else:
            yield sample
