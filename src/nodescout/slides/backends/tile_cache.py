"""A bounded cache of decoded tiles that threads share."""

from collections import OrderedDict
from collections.abc import Callable
from functools import cache
from threading import Lock

from nodescout.core.geometry import Box, Pixels
from nodescout.slides.backends.source import Gap

TileKey = tuple[int, Box]  # level, and the tile's place in it
Decoder = Callable[[TileKey], Pixels | Gap]


class TileCache:
    """Least recently used. Threads that want the same tile wait for one decode, unlike with `lru_cache`."""

    def __init__(self, decode: Decoder, capacity_bytes: int) -> None:
        self.decode, self.capacity_bytes, self.held_bytes = decode, capacity_bytes, 0
        self.entries: OrderedDict[TileKey, tuple[Lock, Decoder]] = OrderedDict()
        self.lock = Lock()

    def __getitem__(self, key: TileKey) -> Pixels | Gap:
        with self.lock:
            if key not in self.entries:
                self.entries[key] = Lock(), cache(self.decode)
                self.held_bytes += _bytes_of(key)
            self.entries.move_to_end(key)
            decoding, decode_once = self.entries[key]
            while self.held_bytes > self.capacity_bytes and len(self.entries) > 1:
                self.held_bytes -= _bytes_of(self.entries.popitem(last=False)[0])
        with decoding:
            return decode_once(key)

    def drop(self, is_unwanted: Callable[[TileKey], bool]) -> None:
        with self.lock:
            for key in list(filter(is_unwanted, self.entries)):
                del self.entries[key]
                self.held_bytes -= _bytes_of(key)

    def clear(self) -> None:
        with self.lock:
            self.entries.clear()
            self.held_bytes = 0


def _bytes_of(key: TileKey) -> int:
    return 3 * key[1].width * key[1].height
