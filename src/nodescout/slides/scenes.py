"""Places a file's scenes in one frame of square pixels, and converts between that frame and their own.

A file with several scenes, or whose pixel sides differ by over 2%, gets a frame of NodeScout's own. Results
are in that frame, except for these files, which are in the file's own pixels:

- With scenes, `lesions.geojson` and `lesions.xml` for the first, `lesions.scene2.geojson` for the second, and
  so on.
- With oblong pixels, the outline files and `detections.csv`.

`viewer_images` in summary.json holds each `Scene`, which converts between the two.
"""

import math
from collections.abc import Sequence

import msgspec

from nodescout.core.geometry import Array, Box
from nodescout.core.notes import Note
from nodescout.slides.resolution import Resolution, best_record

SQUARE = 0.02  # pixel sides that differ by less are taken as equal
ALIGN_PX = 1024  # so that a scene starts at a whole pixel of each level
GAP_PX = 2560  # between scenes: at 0.1 mpp, still more than the 0.2 mm that joins two foci


class Scene(msgspec.Struct, frozen=True):
    """One scanned picture of a file. Its own pixel (x, y) is at (left + x * scale_x, top + y * scale_y)."""

    name: str
    width_px: int  # in its own pixels, as other programs count them
    height_px: int
    left_px: int = 0
    top_px: int = 0
    scale_x: float = 1.0
    scale_y: float = 1.0

    @property
    def box(self) -> Box:
        """Where it lies in the frame."""
        width, height = round(self.width_px * self.scale_x), round(self.height_px * self.scale_y)
        return Box(self.left_px, self.top_px, width, height)

    def to_frame(self, points_px: Array) -> Array:
        return points_px * (self.scale_x, self.scale_y) + (self.left_px, self.top_px)

    def from_frame(self, points_px: Array) -> Array:
        return (points_px - (self.left_px, self.top_px)) / (self.scale_x, self.scale_y)


def arrange(scenes: Sequence[Scene], recorded: Sequence[Resolution]) -> tuple[tuple[Scene, ...], Resolution]:
    """The scenes in rows, enlarged to the finest pixel side that any records, and the frame's resolution.

    There are none for the usual slide, whose frame is its one scene as it is stored.
    """
    common = best_record(*recorded)
    if not common.is_believable:
        scales = [(1.0, 1.0)] * len(scenes)
    else:
        sides = [_sides(each if each.is_believable else common) for each in recorded]
        mpp = min(map(min, sides))
        scales = [(_scale(x, mpp), _scale(y, mpp)) for x, y in sides]
        finest = recorded[[min(pair) for pair in sides].index(mpp)]
        common = Resolution(mpp, mpp, finest.objective_power)
    if scales == [(1.0, 1.0)]:
        return (), common

    placed, left, top, across = list[Scene](), 0, 0, math.ceil(len(scenes) ** 0.5)
    for number, (scene, (scale_x, scale_y)) in enumerate(zip(scenes, scales, strict=True)):
        if number and number % across == 0:
            left, top = 0, _next_start(frame_of(placed)[1])
        placed.append(
            msgspec.structs.replace(scene, left_px=left, top_px=top, scale_x=scale_x, scale_y=scale_y)
        )
        left = _next_start(left + placed[-1].box.width)
    return tuple(placed), common


def frame_of(scenes: Sequence[Scene]) -> tuple[int, int]:
    """The width and height that hold them all."""
    boxes = [scene.box for scene in scenes]
    return max(box.left + box.width for box in boxes), max(box.top + box.height for box in boxes)


def scene_notes(scenes: Sequence[Scene]) -> tuple[Note, ...]:
    if len(scenes) > 1:
        return (Note("several_scenes", {"count": len(scenes)}),)
    return tuple(Note("pixels_not_square", {"x": scene.scale_x, "y": scene.scale_y}) for scene in scenes)


def _sides(resolution: Resolution) -> tuple[float, float]:
    x, y, _ = resolution
    return ((x + y) / 2,) * 2 if abs(x / y - 1) < SQUARE else (x, y)


def _scale(side: float, mpp: float) -> float:
    return 1.0 if side / mpp - 1 < SQUARE else side / mpp


def _next_start(end_px: int) -> int:
    return math.ceil((end_px + GAP_PX) / ALIGN_PX) * ALIGN_PX
