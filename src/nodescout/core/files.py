"""Atomic file writes, and hashes of files and settings."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from nodescout.core.errors import require

PathLike = str | os.PathLike[str]
METRICS, METRICS_FORMAT = "metrics.json", 1  # of a training run or an evaluation
SMALL_FILE_BYTES = 500_000
# File names need not be valid UTF-8. Their stray bytes are written as escapes, which JSON reads back.
AS_TEXT: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace"}


def check_folder(out: PathLike | None) -> None:
    """Refuses an `out` that is a file."""
    require(out is None or not Path(out).is_file(), f"{out} is a file. Pass out= a folder.")


@contextmanager
def scratch_folder(folder: Path) -> Iterator[Path]:
    """A scratch folder inside `folder`, so that moving things out of it is atomic."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        yield Path(scratch)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a path to write to. It becomes `path` only if the block ends well."""
    with scratch_folder(path.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as draft:
        draft_json(draft, content)


def draft_json(path: Path, content: Any) -> None:
    """`write_json` for a path that is a draft already."""
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False, default=os.fspath)
    path.write_text(text + "\n", **AS_TEXT)


def absolute_path(path: Path) -> str:
    """An absolute path that keeps the file's own name, which a link's target may not have."""
    return str(path.parent.resolve() / path.name)


def digest(content: Any) -> str:
    """A short hash of JSON-like settings."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=os.fspath).encode()).hexdigest()[:12]


def fingerprint(path: Path) -> str:
    """Identifies a file under any name. Past 1 MiB, it hashes the size and 16 evenly spread pieces."""
    size = path.stat().st_size
    with path.open("rb") as file:
        return _small_fingerprint(file.read(size)) if size < SMALL_FILE_BYTES else _fingerprint(file, size)


@lru_cache(16)
def _small_fingerprint(content: bytes) -> str:
    """A small file's pieces overlap, so hashing them takes far longer than recognising the file."""
    return _fingerprint(BytesIO(content), len(content))


def _fingerprint(file: BinaryIO, size: int) -> str:
    piece, result = 1 << 16, hashlib.sha256(str(size).encode())
    for offset in sorted({max(0, size - piece) * index // 15 for index in range(16)}):
        file.seek(offset)
        result.update(file.read(piece))
    return result.hexdigest()[:16]
