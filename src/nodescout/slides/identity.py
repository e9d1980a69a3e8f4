"""Tells whether a slide is the one that was seen before, over all the files that make it up."""

import zlib
from pathlib import Path

from nodescout.core.files import digest, fingerprint
from nodescout.slides.names import slide_files

MAX_FINGERPRINTED_FILES = 64
CHECKSUM_UP_TO_BYTES = 64_000_000  # which takes about as long as opening a slide


def slide_fingerprint(path: Path) -> str:
    """Identifies a slide under any name, from samples of its bytes. For one file it is `fingerprint`."""
    files = _files_of(path)
    if files == [path]:
        return fingerprint(path)
    by_size = sorted((file.stat().st_size, file) for file in files)
    sampled = by_size[:: 1 + len(files) // MAX_FINGERPRINTED_FILES]
    return digest([[size for size, _ in by_size], sorted(fingerprint(file) for _, file in sampled)])


def training_fingerprint(path: Path) -> str:
    """What shards and models know a slide by. Of several files, it covers the one that was named."""
    return slide_fingerprint(path) if path.is_dir() else fingerprint(path)


def content_key(path: Path) -> str:
    """The fingerprint, with a checksum of every byte where that is quick.

    Samples tell two scans apart, but can miss an edit to an uncompressed region.
    """
    is_small = slide_bytes(path) <= CHECKSUM_UP_TO_BYTES
    checksums = sorted(zlib.crc32(file.read_bytes()) for file in _files_of(path)) if is_small else None
    return digest([slide_fingerprint(path), checksums])


def slide_bytes(path: Path) -> int:
    return sum(file.stat().st_size for file in _files_of(path))


def file_stamp(path: Path) -> str | None:
    """Changes when any of the slide's files is written or replaced. None if they cannot be found.

    A copy can keep its source's modification time, but not its change time.
    """
    try:
        found = [file.stat() for file in _files_of(path)]
    except OSError:
        return None
    return digest([(status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in found])


def _files_of(path: Path) -> list[Path]:
    """Without what a file manager leaves in a slide's folder."""
    if path.is_dir():
        parts = sorted(part for part in path.rglob("*") if part.is_file())
    elif path.is_file():
        parts = slide_files(path)
    else:  # and opening a pipe would wait for ever
        raise FileNotFoundError(f"{path} is not a file.")
    return [part for part in parts if part.name not in (".DS_Store", "Thumbs.db", "desktop.ini")]
