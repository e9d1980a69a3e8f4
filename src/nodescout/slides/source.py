"""What a back end gives the reader: pixels, and nothing about what they mean."""

from dataclasses import dataclass
from typing import Protocol

from nodescout.geometry import Pixels

GLASS = 255  # what omitted tiles and transparent pixels read as


@dataclass(frozen=True)
class Level:
    width_px: int
    height_px: int
    downsample: float


class PixelSource(Protocol):
    """Safe to read from many threads."""

    @property
    def levels(self) -> list[Level]:
        """Finest first."""

    def read(self, level: int, left: int, top: int, width: int, height: int) -> Pixels:
        """A rectangle that lies inside the level, in the level's own pixels."""

    def close(self) -> None: ...
