"""Cutting a data set into cached shards: in parallel, resumably, and anew when a setting changes."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from nodescout.data.cutting import Cutting, DataSource, PatchGroup, patch_groups
from nodescout.data.patch_samples import encode_patch
from nodescout.data.records import TEST, TRAIN, VALID, SlideRecord
from nodescout.data.shards import FORMAT, Sample, Shard, ShardSet, cached_shard_set, read_shard_set
from nodescout.errors import require
from nodescout.files import digest, write_json
from nodescout.parallel import allowed_cores, thread_map
from nodescout.progress import progress
from nodescout.settings import describe

log = logging.getLogger(__name__)

Job = tuple[PatchGroup | SlideRecord, Any, Callable[[], Iterable[Sample]]]  # origin, inputs, samples
MINED = "mined-"
MAX_SLIDES_AT_ONCE = 16  # each holds its overview and a tile cache


@dataclass(frozen=True)
class Part:
    """The shards of one slide, or of one batch of tiles."""

    name: str
    split: str
    fingerprints: list[str]
    shards: ShardSet

    def mined(self) -> list[Shard]:
        """Hard examples lie inside their slide's folder, so they lapse with its annotation or its split."""
        folders = sorted(self.shards.folder.glob(f"{MINED}*")) if self.split == TRAIN else []
        return [shard for found in map(read_shard_set, folders) if found for shard in found.shards]


@dataclass(frozen=True)
class ShardedData:
    parts: Sequence[Part]
    settings: Any

    def shards(self, split: str, label: int) -> list[Shard]:
        return [
            shard
            for part in self.parts
            if part.split == split
            for shard in part.shards.shards
            if shard.label == label
        ]

    def count(self, split: str, label: int) -> int:
        return sum(shard.samples for shard in self.shards(split, label))

    def mined(self) -> list[Shard]:
        return [shard for part in self.parts for shard in part.mined()]

    def slides(self, split: str) -> dict[str, str]:
        """The slides or tiles that give the split any sample: names by fingerprint."""
        parts = [part for part in self.parts if part.split == split and (part.shards.shards or part.mined())]
        return {fingerprint: part.name for part in parts for fingerprint in part.fingerprints}

    def write_manifest(self, path: Path) -> None:
        def counts(parts: Sequence[Part]) -> dict[str, Any]:
            return {
                "normal": sum(part.shards.count(0) for part in parts),
                "tumor": sum(part.shards.count(1) for part in parts),
                "mined": sum(shard.samples for part in parts for shard in part.mined()),
                "kinds": sum((Counter(part.shards.kinds) for part in parts), Counter()),
            }

        splits = {
            split: counts([part for part in self.parts if part.split == split]) for split in (TRAIN, VALID)
        }
        slides = [
            {"name": part.name, "split": part.split, "folder": part.shards.folder.resolve()} | counts([part])
            for part in self.parts
        ]
        write_json(path, {"format": FORMAT, "settings": self.settings, "splits": splits, "slides": slides})


def prepare(source: DataSource, cutting: Cutting, cache: Path) -> ShardedData:
    """Shards of the training and validation splits. Test slides are never cut."""
    groups = [group for group in patch_groups(source, cutting) if group.split != TEST]
    jobs = [(group, group.inputs(), partial(_encoded, group)) for group in groups]
    return cut_shards(jobs, describe(cutting), cache)


def _encoded(group: PatchGroup) -> Iterable[Sample]:
    return map(encode_patch, group.patches())


def cut_shards(jobs: Sequence[Job], settings: Any, cache: Path) -> ShardedData:
    """A folder for each job, named by everything that its content depends on."""
    folder = cache / "shards" / digest([FORMAT, settings])

    def cut(job: Job) -> Part:
        origin, inputs, samples = job
        shards = cached_shard_set(folder / f"{origin.name}-{digest(inputs)}", samples)
        fingerprints = [origin.fingerprint] if isinstance(origin, SlideRecord) else origin.fingerprints
        return Part(origin.name, str(origin.split), fingerprints, shards)

    parts = []
    with progress("Cutting shards", len(jobs)) as advance:
        for part in thread_map(cut, jobs, min(allowed_cores(), MAX_SLIDES_AT_ONCE)):
            parts.append(part)
            advance(1)
    data = ShardedData(parts, settings)
    for label, name in enumerate(("normal", "tumour")):
        require(
            data.count(TRAIN, label),
            f"The training split has no {name} samples. Check its annotations and splits.",
        )
    for split in TRAIN, VALID:
        log.info("%s: %d normal and %d tumour samples", split, data.count(split, 0), data.count(split, 1))
    return data
