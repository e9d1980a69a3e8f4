"""The pictures' building blocks."""

import io

import numpy as np
import pytest
from PIL import Image

from nodescout.reports.rasters import encode_png


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (9, 1), (130, 257)])
def test_pillow_reads_a_png_back_whole(shape):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    Image.open(io.BytesIO(encode_png(pixels))).verify()
    assert np.array_equal(Image.open(io.BytesIO(encode_png(pixels))), pixels)
