"""Puts off compiling a network until it is asked something, which a small or clean slide may never do."""

from collections.abc import Callable
from functools import cache
from threading import Lock

from nodescout.core.geometry import Array, Scores
from nodescout.engines.engine import Engine


class CompiledOnFirstUse:
    """Scores squares of pixels. Threads may share it."""

    def __init__(self, engine_for: Callable[[int], Engine]) -> None:
        """`engine_for` compiles the network for a side in pixels. It is called once for each."""
        self._engine_for, self._compiling = cache(engine_for), Lock()

    def __call__(self, squares: Array) -> Scores:
        with self._compiling:
            engine = self._engine_for(squares.shape[2])
        return engine(squares)
