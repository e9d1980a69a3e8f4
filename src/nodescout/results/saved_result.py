"""Reads the folder that detection wrote for a slide."""

from functools import cached_property
from pathlib import Path

import numpy as np
import tifffile

from nodescout.core.errors import NodeScoutError
from nodescout.core.geometry import Array, Grid, Mask
from nodescout.quality.quality_map import QualityMap
from nodescout.results.record import FailureRecord, Record, ResultRecord
from nodescout.results.summary_file import NewerFormatError, read_summary
from nodescout.sampling.samples import Samples
from nodescout.sampling.scout_map import STEP_CELLS
from nodescout.slides.names import slide_name
from nodescout.slides.scenes import Scene
from nodescout.slides.viewer_images import images_at_bounds

SUMMARY = "summary.json"
EARLIER_SUMMARY = "summary.earlier.json"  # the last result of a slide that has since failed
HEATMAP, TISSUE, SCOUT, QUALITY = "heatmap.tif", "tissue.tif", "scout.tif", "quality.tif"
SAMPLES, DETECTIONS = "samples.csv", "detections.csv"
REPORT, OVERVIEW = "report.html", "overview.png"


class SavedResult:
    """One slide's result folder. A failed slide's holds a summary and nothing else."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._record = read_summary(folder / SUMMARY)

    @property
    def failed(self) -> bool:
        return self.failure is not None

    @property
    def failure(self) -> FailureRecord | None:
        return self._record if isinstance(self._record, FailureRecord) else None

    @property
    def record(self) -> ResultRecord:
        """Raises NodeScoutError if the slide failed."""
        if isinstance(self._record, FailureRecord):
            raise NodeScoutError(f"{self.folder}: detection failed on this slide. Run it again.")
        return self._record

    @property
    def name(self) -> str:
        """The slide's name. The folder's name may have a hash added."""
        return slide_name(Path(self._record.slide))

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.record.width_px, self.record.height_px, self.record.mpp)

    @property
    def bounds_px(self) -> tuple[int, int]:
        return self.record.bounds_px

    @property
    def viewer_images(self) -> tuple[Scene, ...]:
        record = self.record
        return record.viewer_images or images_at_bounds((record.width_px, record.height_px), record.bounds_px)

    def heatmap(self) -> Array:
        """uint8 on the grid: probability x 255."""
        return self._map(HEATMAP)

    def tissue(self) -> Mask:
        return self._map(TISSUE) > 0

    def quality(self) -> QualityMap | None:
        """Which tissue is unread, and why. None for a result from before the map was kept."""
        return QualityMap(self._map(QUALITY)) if (self.folder / QUALITY).exists() else None

    def samples(self) -> Samples:
        """The patch model's own scores, before any slide filter."""
        try:
            lines = (self.folder / SAMPLES).read_text(encoding="utf-8").splitlines()[1:]
            table = np.loadtxt(lines, delimiter=",", usecols=range(4), ndmin=2) if lines else np.empty((0, 4))
        except (OSError, ValueError) as error:
            raise self._damaged(SAMPLES, error) from None
        return Samples(
            table[:, :2].astype(np.int64),
            table[:, 3].astype(np.float32),
            table[:, 2].astype(np.int64),
            self.record.round_limit_reached,
            self._map(SCOUT, on_grid=False) if self.record.provenance.scout else None,
            self.record.unchecked_spots,
        )

    def _map(self, name: str, on_grid: bool = True) -> Array:
        try:
            shape = self.grid.shape if on_grid else [-(-side // STEP_CELLS) for side in self.grid.shape]
            return tifffile.imread(self.folder / name, key=0).reshape(shape)
        except (OSError, RuntimeError, ValueError, IndexError) as error:
            raise self._damaged(name, error) from None

    def _damaged(self, name: str, error: Exception) -> NodeScoutError:
        return NodeScoutError(
            f"{self.folder / name} cannot be read: {error}. Run detection on that slide again."
        )


def record_in(folder: Path) -> Record | None:
    """The folder's record, or None if it holds no summary of NodeScout's that can be read."""
    try:
        return read_summary(folder / SUMMARY)
    except NewerFormatError:
        raise
    except NodeScoutError:
        return None


def saved_results(folder: Path) -> list[SavedResult]:
    """The results in detection's `out` folder, or the one result that `folder` is."""
    if (folder / SUMMARY).is_file():
        return [SavedResult(folder)]
    return [*map(SavedResult, folders_in(folder))]


def folders_in(out: Path) -> list[Path]:
    """The folders in `out` that hold a summary."""
    return [path.parent for path in sorted(out.glob(f"[!.]*/{SUMMARY}"))]
