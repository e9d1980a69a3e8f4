"""Writes a set of files into a folder all at once, without replacing any that a user wrote or edited."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock

log = logging.getLogger(__name__)
WRITTEN_LIST = ".written"  # the hash and name of each file that NodeScout wrote in the folder
WORK = ".nodescout"  # locks and drafts


@contextmanager
def writing_together(
    folder: Path, out: Path, last: str | None = None, prune: bool = False, editable: Sequence[str] = ()
) -> Iterator[Path]:
    """Yields an empty folder to write in. If the block ends well, its files move into `folder`.

    `folder` is `out` or lies in it. A file in the way that NodeScout did not write, or that was edited
    since, is renamed. The file named `last` goes first and comes last, so it marks the set as whole.
    With `prune`, unedited files of an earlier set go too. Users may have pointed a slide list at their
    edits of the `editable` files, so those keep their names and the new ones are renamed.
    """
    work = out / WORK / ("." if folder == out else f"slides/{folder.name}")
    work.mkdir(parents=True, exist_ok=True)
    with FileLock(work / "lock"):
        draft = work / "draft"
        shutil.rmtree(draft, ignore_errors=True)  # of a run that was killed
        draft.mkdir()
        try:
            yield draft
            if os.path.lexists(folder):
                for name in editable:
                    _rename_new_if_edited(draft / name, folder / name)
                _move_in(draft, folder, last, prune)
            else:
                _save_written_list(draft, {_hash_and_name(path) for path in draft.iterdir()}, work)
                draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def is_whole(folder: Path) -> bool:
    """Whether every file that NodeScout wrote there is still there."""
    return bool(written := _written_list(folder)) and all((folder / name).exists() for _, name in written)


def is_own_file(path: Path) -> bool:
    """Whether NodeScout wrote a file of this name in its folder."""
    return any(name == path.name for _, name in _written_list(path.parent))


def _move_in(draft: Path, folder: Path, last: str | None, prune: bool) -> None:
    earlier, new = _written_list(folder), {_hash_and_name(path) for path in draft.iterdir()}
    names = sorted((name for _, name in new), key=lambda name: name == last)
    _save_written_list(folder, earlier | new, draft)
    for path in (folder / name for name in names):
        if path.exists() and _hash_and_name(path) not in earlier | new:
            _rename_users_file(path)
    if last:
        (folder / last).unlink(missing_ok=True)
    for name in names:
        (draft / name).replace(folder / name)
    others = {entry for entry in earlier if entry[1] not in names and (folder / entry[1]).exists()}
    for entry in others:
        if prune and _hash_and_name(folder / entry[1]) == entry:
            (folder / entry[1]).unlink()
    _save_written_list(folder, new if prune else new | others, draft)


def _rename_new_if_edited(new: Path, path: Path) -> None:
    if (
        new.exists()
        and path.exists()
        and _hash_and_name(path) not in _written_list(path.parent) | {_hash_and_name(new)}
    ):
        renamed = new.rename(new.with_suffix(f".new{new.suffix}"))
        log.warning("%s was edited, so it stays, and the new one is %s.", path, renamed.name)


def _rename_users_file(path: Path) -> None:
    names = (path.with_suffix(f".kept-{number}{path.suffix}") for number in count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    log.warning("NodeScout did not write %s as it stood, so it is kept as %s.", path, kept.name)


def _hash_and_name(path: Path) -> tuple[str, str]:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "", path.name


def _written_list(folder: Path) -> set[tuple[str, str]]:
    lines = (
        (folder / WRITTEN_LIST).read_text(encoding="utf-8", errors="replace").splitlines()
        if (folder / WRITTEN_LIST).exists()
        else []
    )
    return {(line[:64], Path(line[66:]).name) for line in lines}


def _save_written_list(folder: Path, entries: set[tuple[str, str]], scratch: Path) -> None:
    draft = scratch / WRITTEN_LIST
    draft.write_text("".join(f"{sha256}  {name}\n" for sha256, name in sorted(entries)), encoding="utf-8")
    draft.replace(folder / WRITTEN_LIST)
