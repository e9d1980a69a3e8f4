"""The review server's pictures."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image
from review_support import ITC, MICRO
from support import texture, write_pyramid

from nodescout.review.tiles import scan_tile
from nodescout.slides.reader import open_slide


@pytest.mark.parametrize("downsamples", [(1,), (1, 4)])
def test_tiles_are_the_scan_at_every_level(tmp_path, downsamples):
    image = cv2.resize(texture(175, 575), (2300, 700))
    with open_slide(write_pyramid(tmp_path / "a.tif", image, 0.5, downsamples)) as slide:
        for shrink, column, row in (0, 4, 1), (1, 1, 0), (2, 0, 0), (3, 0, 0):
            side = 512 << shrink
            part = image[row * side :, column * side :][:side, :side]
            size = [-(-length >> shrink) for length in part.shape[1::-1]]
            tile = np.asarray(Image.open(io.BytesIO(scan_tile(slide, shrink, column, row))))
            assert np.abs(tile - cv2.resize(part, size, interpolation=cv2.INTER_AREA).astype(int)).mean() < 6


def test_the_heatmap_lies_where_the_lesions_are(reader):
    tile = Image.open(io.BytesIO(reader.send(f"/slides/{reader.slide('a')['id']}/heatmap/1/0/0").body))
    opacity = np.asarray(tile.convert("RGBA"))[..., 3]
    assert opacity.shape == (300, 400)
    assert [opacity[row // 2, column // 2] for column, row, *_ in (MICRO, ITC, (450, 450))] == [255, 255, 0]
