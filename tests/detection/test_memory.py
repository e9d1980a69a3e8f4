import numpy as np
import pytest
from support import texture, write_pyramid

from nodescout import open_slide
from nodescout.detection import memory


@pytest.mark.parametrize(("limit", "is_freed"), [(1, True), (memory.LARGE_FRAME_CELLS, False)])
def test_only_a_very_large_slide_gives_up_its_tiles_and_it_reads_the_same_after(
    tmp_path, monkeypatch, limit, is_freed
):
    monkeypatch.setattr(memory, "LARGE_FRAME_CELLS", limit)
    write_pyramid(tmp_path / "a.tif", texture(1024, 1024))
    with open_slide(tmp_path / "a.tif", 0.972) as slide:
        before = slide.read_cells(0, 0, 128, 128, 8)
        memory.make_room(slide)
        assert (slide.source.tiles.held_bytes == 0) == is_freed
        np.testing.assert_array_equal(slide.read_cells(0, 0, 128, 128, 8), before)
