"""Opens the scan that a result was made from, and no other file."""

from functools import lru_cache
from pathlib import Path
from threading import Lock

from msgspec.structs import replace

from nodescout.core.errors import NodeScoutError, require
from nodescout.results.record import ResultRecord
from nodescout.slides.identity import file_stamp, slide_fingerprint
from nodescout.slides.names import only_slides
from nodescout.slides.reader import Slide, open_slide

OPEN_SLIDES = 2  # each keeps a cache of decoded tiles
IF_MOVED = "Start the review again with slides= the folder that it is in now."


class SlideFiles:
    """Finds a slide where its result says, or else by its fingerprint anywhere under `moved_to`."""

    def __init__(self, moved_to: Path | None = None) -> None:
        require(moved_to is None or moved_to.is_dir(), f"{moved_to} is not a folder. Pass slides= a folder.")
        self.moved_to = moved_to
        self._found: dict[str, Path] = {}  # by fingerprint
        self._lock = Lock()

    def open(self, record: ResultRecord) -> Slide:
        """The slide stays open for later calls. Raises NodeScoutError if it cannot be found or read."""
        slide = self._scan_of(record)
        require(
            (slide.width_px, slide.height_px) == (record.width_px, record.height_px),
            f"{slide.path} is now read at another size than its result has. Run detection on it again.",
        )
        return slide

    def with_frame(self, record: ResultRecord) -> ResultRecord:
        """The empty record of a failed slide, with the size and origin that its file has."""
        slide = self._scan_of(record)
        size = {"width_px": slide.width_px, "height_px": slide.height_px}
        return replace(record, **size, bounds_px=slide.bounds_px, viewer_images=slide.viewer_images)

    def _scan_of(self, record: ResultRecord) -> Slide:
        with self._lock:
            path = self._found.get(record.fingerprint)
            if not path or not _is_scan_of(record, path):
                path = self._found[record.fingerprint] = find_scan(record, self.moved_to, IF_MOVED)
            return _opened(path, record.mpp, record.fingerprint)


def find_scan(record: ResultRecord, moved_to: Path | None, way_out: str) -> Path:
    """The file that a result was made from. If there is none, the error ends with `way_out`."""
    recorded = Path(record.slide)
    if _is_scan_of(record, recorded):
        return recorded
    files = only_slides(moved_to.rglob("*")) if moved_to else []
    for path in sorted(files, key=lambda path: path.name != recorded.name):
        if _is_scan_of(record, path):
            return path
    cause = "is not the scan that this result was made from" if recorded.exists() else "is gone"
    searched = f", and {moved_to} holds no copy of it" if moved_to else ""
    raise NodeScoutError(f"{recorded} {cause}{searched}. {way_out}")


def _is_scan_of(record: ResultRecord, path: Path) -> bool:
    try:
        return _fingerprint(path, file_stamp(path)) == record.fingerprint
    except OSError:
        return False


@lru_cache(100_000)
def _fingerprint(path: Path, stamp: str | None) -> str:
    return slide_fingerprint(path)


@lru_cache(OPEN_SLIDES)
def _opened(path: Path, mpp: float, fingerprint: str) -> Slide:
    """A slide that drops out of the cache is closed by the collector, once no request is reading it."""
    return open_slide(path, mpp, tolerant=True)
