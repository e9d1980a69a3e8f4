"""Threads for work that releases the GIL: decoding, resizing, inference."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import chain, islice
from typing import TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")
BATCH_CALLS, MAX_BATCHED_THREADS = 32, 8
MAX_SIDE_BY_SIDE = 6  # past this, threads only wait for the GIL
_this_thread = threading.local()


def allowed_cores() -> int:
    """The cores this process may use, which under a scheduler or a container's quota are not all."""
    return joblib.cpu_count()


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Generator[Result, None, None]:
    """`map` on threads, in order. It runs only a little ahead, so memory is bounded and Ctrl-C is quick."""
    if is_side_by_side():
        yield from map(function, items)
        return
    threads = threads or allowed_cores()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`thread_map` for whole jobs that are too small to share out. Each stays on its one thread."""

    def whole_job(item: Item) -> Result:
        _this_thread.is_side_by_side = True
        return function(item)

    return thread_map(whole_job, items, min(allowed_cores() + 1, MAX_SIDE_BY_SIDE))


def is_side_by_side() -> bool:
    """Whether this thread runs one of the jobs of `side_by_side`."""
    return getattr(_this_thread, "is_side_by_side", False)


def batched_thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`thread_map` for calls of about a millisecond. They go in batches, and the GIL limits their threads."""
    batches, threads = batched(items, BATCH_CALLS), min(allowed_cores(), MAX_BATCHED_THREADS)
    with closing(thread_map(lambda batch: [*map(function, batch)], batches, threads)) as results:
        yield from chain.from_iterable(results)
