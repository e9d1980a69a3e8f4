"""WebDataset tar shards. Each holds one class, so that epochs can be drawn 1:1."""

import io
import json
import shutil
import tarfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock

from nodescout.core.errors import NodeScoutError
from nodescout.core.files import write_json
from nodescout.data.remote_files import FetchError, open_stream, wait_to_retry

FORMAT = 1
INDEX = "index.json"
SAMPLES_PER_SHARD = 256

Sample = dict[str, Any]  # by extension: bytes, and under "json" the `label`, the `kind` and anything else


@dataclass(frozen=True)
class Shard:
    path: Path | str  # a str is a URL
    label: int
    samples: int
    is_copy: bool = False  # of a cache that was filled elsewhere, so it cannot be cut again here

    def read(self) -> Iterator[Sample]:
        """Each sample once. A transfer that breaks off is started again, and goes on where it was."""
        given = failures = 0
        while True:
            try:
                for sample in islice(self._read_once(), given, None):
                    given, failures = given + 1, 0
                    yield sample
                return
            except FetchError as error:
                failures += 1
                wait_to_retry(error, failures)

    def _read_once(self) -> Iterator[Sample]:
        from webdataset.tariterators import group_by_keys, tar_file_expander  # it imports torch

        count, latest = 0, Sample()
        try:
            with open_stream(self.path) as stream:
                for sample in group_by_keys(tar_file_expander([{"url": str(self.path), "stream": stream}])):
                    if count:
                        yield latest  # only now is it known to be whole
                    count, latest = count + 1, sample | {"json": json.loads(sample["json"])}
        except (FileNotFoundError, tarfile.TarError, KeyError, ValueError):
            count = -1
        except OSError as error:
            raise NodeScoutError(f"{self.path} could not be read: {error.strerror}.") from None
        if count != self.samples:
            raise self._damaged()
        yield latest

    def _damaged(self) -> NodeScoutError:
        copy_again = "Copy it again from the cache that prepare filled."
        if isinstance(self.path, str):  # a pipeline can end well though its first command broke off
            return FetchError(f"{self.path} arrived incomplete or damaged. {copy_again}", may_pass=True)
        way_out = copy_again if self.is_copy else "Delete its folder, and it will be cut again."
        return NodeScoutError(f"{self.path} is missing or damaged. {way_out}")


@dataclass(frozen=True)
class HeldShard(Shard):
    """Stays in memory once it is read. For tiny samples, which take longer to unpack than to learn."""

    def read(self) -> Iterator[Sample]:
        return iter(self._held)

    @cached_property
    def _held(self) -> list[Sample]:
        return list(super().read())


@dataclass(frozen=True)
class ShardSet:
    """A folder of shards, which exists whole or not at all."""

    folder: Path
    shards: list[Shard]
    kinds: dict[str, int]

    def count(self, label: int) -> int:
        return sum(shard.samples for shard in self.shards if shard.label == label)


def read_shard_set(folder: Path) -> ShardSet | None:
    """The shards in a folder, or None if it is missing or a shard has changed in size."""
    try:
        index = json.loads((folder / INDEX).read_bytes())
        if index["format"] > FORMAT:
            raise NodeScoutError(
                f"{folder} was written by a newer NodeScout. Upgrade, or pass another cache=."
            )
        if any((folder / entry["file"]).stat().st_size != entry["bytes"] for entry in index["shards"]):
            return None
        shards = [
            Shard(folder / entry["file"], entry["label"], entry["samples"]) for entry in index["shards"]
        ]
        return ShardSet(folder, shards, index["kinds"])
    except (FileNotFoundError, KeyError, ValueError):
        return None


def cached_shard_set(folder: Path, samples: Callable[[], Iterable[Sample]]) -> ShardSet:
    """The set in `folder`, written first unless it is already there and whole."""
    if existing := read_shard_set(folder):
        return existing
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not read_shard_set(folder):  # another run may have finished it meanwhile
            draft = folder.with_name(f".{folder.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)  # of a run that was killed
            try:
                _write(draft, samples())
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    written = read_shard_set(folder)
    assert written is not None
    return written


def _write(folder: Path, samples: Iterable[Sample]) -> None:
    folder.mkdir()
    entries: list[dict[str, Any]] = []
    waiting: dict[int, list[tuple[int, Sample]]] = {0: [], 1: []}
    kinds: Counter[str] = Counter()

    def flush(label: int) -> None:
        path = folder / f"{('normal', 'tumor')[label]}-{len(entries):05}.tar"
        with tarfile.TarFile(path, "w", format=tarfile.USTAR_FORMAT, copybufsize=1 << 20) as tar:
            for key, files in waiting[label]:
                for extension, content in sorted(files.items()):
                    member = tarfile.TarInfo(f"{key:07}.{extension}")
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
        entries.append(
            {"file": path.name, "label": label, "samples": len(waiting[label]), "bytes": path.stat().st_size}
        )
        waiting[label].clear()

    for number, sample in enumerate(samples):
        about = sample["json"]
        kinds[about["kind"]] += 1
        waiting[about["label"]].append((number, sample | {"json": json.dumps(about).encode()}))
        if len(waiting[about["label"]]) == SAMPLES_PER_SHARD:
            flush(about["label"])
    for label in waiting:
        if waiting[label]:
            flush(label)
    write_json(folder / INDEX, {"format": FORMAT, "kinds": kinds, "shards": entries})
