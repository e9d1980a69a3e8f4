"""Keeps OpenCV from starting threads of its own while ours keep every core busy."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import cv2


class _OpenCvThreads:
    """The setting is the whole process's, so the last caller to finish puts it back."""

    def __init__(self) -> None:
        self.lock, self.callers, self.usual = Lock(), 0, 0

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Otherwise each call hands half its work to a thread that has no core, and waits for it."""
        with self.lock:
            if not self.callers:
                self.usual = cv2.getNumThreads()
                cv2.setNumThreads(0)
            self.callers += 1
        try:
            yield
        finally:
            with self.lock:
                self.callers -= 1
                if not self.callers:
                    cv2.setNumThreads(self.usual)


without_opencv_threads = _OpenCvThreads().paused
