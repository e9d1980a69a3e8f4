"""A data set as shards, and the manifest that lists them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nodescout.core.files import write_json
from nodescout.data.records import TRAIN, VALID
from nodescout.data.shards import FORMAT, HeldShard, Shard

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Portion:
    """The shards of one slide, or of one batch of tiles."""

    name: str
    split: str
    fingerprints: list[str]
    kinds: dict[str, int]
    shards: list[Shard]
    mined: list[Shard]
    folder: Path | None = None  # None for shards that are read by URL
    source: int = 0  # which of a mixture's sources it is from


@dataclass(frozen=True)
class ShardedData:
    portions: Sequence[Portion]
    settings: Any
    shares: Sequence[float] = (1.0,)  # of each source

    def of_source(self, source: int) -> "ShardedData":
        return ShardedData([each for each in self.portions if each.source == source], self.settings)

    def held_in_memory(self) -> "ShardedData":
        portions = [
            replace(each, shards=[HeldShard(**vars(shard)) for shard in each.shards])
            for each in self.portions
        ]
        return replace(self, portions=portions)

    def shards(self, split: str, label: int) -> list[Shard]:
        return [shard for each in self._in(split) for shard in each.shards if shard.label == label]

    def count(self, split: str, label: int) -> int:
        return sum(shard.samples for shard in self.shards(split, label))

    def mined(self) -> list[Shard]:
        return [shard for each in self._in(TRAIN) for shard in each.mined]

    def slides(self, split: str) -> dict[str, str]:
        """The slides or tiles that give the split any sample: names by fingerprint."""
        used = (each for each in self._in(split) if each.shards or each.mined)
        return {fingerprint: each.name for each in used for fingerprint in each.fingerprints}

    def write_manifest(self, folder: Path) -> None:
        """Lists the shards. Those inside `folder` get relative paths, so that it can be copied."""

        def listed(shard: Shard) -> dict[str, Any]:
            path = shard.path
            file = (
                path.relative_to(folder).as_posix()
                if isinstance(path, Path) and path.is_relative_to(folder)
                else None
            )
            return {"file": file, "label": shard.label, "samples": shard.samples}

        slides = [
            {"name": each.name, "split": each.split, "source": each.source}
            | {"folder": each.folder and each.folder.resolve()}
            | _counts([each])
            | {"shards": [*map(listed, each.shards)], "mined_shards": [*map(listed, each.mined)]}
            | {"fingerprints": each.fingerprints}
            for each in self.portions
        ]
        splits = {split: _counts(self._in(split)) for split in (TRAIN, VALID)}
        write_json(
            folder / MANIFEST,
            {
                "format": FORMAT,
                "settings": self.settings,
                "shares": self.shares,
                "splits": splits,
                "slides": slides,
            },
        )

    def _in(self, split: str) -> list[Portion]:
        return [each for each in self.portions if each.split == split]


def _counts(portions: Sequence[Portion]) -> dict[str, Any]:
    shards = [shard for each in portions for shard in each.shards]
    return {
        "normal": sum(shard.samples for shard in shards if not shard.label),
        "tumor": sum(shard.samples for shard in shards if shard.label),
        "mined": sum(shard.samples for each in portions for shard in each.mined),
        "kinds": sum((Counter(each.kinds) for each in portions), Counter()),
    }
