"""Progress of long work: a bar in a terminal, an occasional line in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nodescout.core.parallel import is_side_by_side

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount done. Silent unless INFO logging is on."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO) and not is_side_by_side():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(escape(label), total=total)
            yield lambda amount: bar.advance(task, amount)
        return

    done, last_line = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            log.info("%s: %d%s", label, done, f" of {total}" if total else "")
            last_line = time.monotonic()

    yield advance
