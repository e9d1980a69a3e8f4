import subprocess
import sys
from collections import Counter

import cv2
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image
from support import PINK, square, texture, write_outlines, write_pyramid

from nodescout import NodeScoutError, View, open_slide
from nodescout.slides.tiff_source import TiffSource
from nodescout.slides.tile_cache import TileCache

PAIR = View(0.486, 256), View(0.243, 256)


def assert_equals_openslide(path):
    rng = np.random.default_rng(0)
    with open_slide(path) as slide, openslide.OpenSlide(path) as handle:
        assert isinstance(slide.source, TiffSource)
        for index, level in enumerate(slide.source.levels[:3]):
            side = min(300, level.width_px, level.height_px)
            for left, top in rng.integers(
                0, (level.width_px - side + 1, level.height_px - side + 1), (8, 2)
            ).tolist():
                corner = int(left * level.downsample), int(top * level.downsample)
                rgba = np.asarray(handle.read_region(corner, index, (side, side)))
                expected = np.where(rgba[..., 3:] == 0, 255, rgba[..., :3])
                np.testing.assert_array_equal(slide.source.read(index, left, top, side, side), expected)


def offset_between(wide, narrow):
    """How far the narrow view lies from the middle of the wide one, in the wide one's pixels."""
    halved = cv2.resize(narrow, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    x, y = cv2.minMaxLoc(cv2.matchTemplate(wide[56:200, 56:200], halved, cv2.TM_SQDIFF))[2]
    return max(abs(x - 8), abs(y - 8))


@pytest.mark.parametrize("options", [{}, {"space": "rgb"}, {"tile": 240}, {"omit": (0, 5, 6, 9)}], ids=str)
def test_direct_path_gives_openslides_pixels(tmp_path, options):
    assert_equals_openslide(write_pyramid(tmp_path / "a.tif", texture(1000, 1200), **options))


def test_direct_path_gives_openslides_pixels_on_a_real_aperio_slide(reference_data):
    assert_equals_openslide(reference_data / "slide_formats/aperio_jpeg.svs")


@pytest.mark.parametrize("name", ["aperio_jpeg2000_no_mpp.svs", "generic_72dpi.tiff", "dicom/tiny.dcm"])
def test_other_formats_are_read_by_openslide(reference_data, name):
    path = reference_data / "slide_formats" / name
    with open_slide(path, 0.5) as slide, openslide.OpenSlide(path) as handle:
        expected = np.asarray(handle.read_region((0, 0), 0, (8, 8)))[..., :3]
        np.testing.assert_array_equal(slide.read_views([[4, 4]], [View(0.5, 8)])[0, 0], expected)


@pytest.mark.parametrize("container", ["philips", "philips-sparse", "generic"])
def test_both_views_share_a_centre_on_every_composite_container(reference_data, tmp_path, container):
    path, outlines = (
        tmp_path / "slide.tif",
        write_outlines(tmp_path / "a.xml", ("Tumor", square(6000, 5000, 2000))),
    )
    tool = [
        sys.executable,
        reference_data.parent / "tools/composite_slide.py",
        path,
        "--container",
        container,
    ]
    options = ["--tiles", reference_data / "pcam/valid.zip", "--annotation", outlines, "--tissue-mm2", "1"]
    subprocess.run([*tool, *options, "--size", "9700", "8700"], check=True, capture_output=True)

    assert_equals_openslide(path)
    points = np.random.default_rng(1).integers((6000, 5000), (8000, 7000), (12, 2))
    for direct in True, False:
        with open_slide(path, direct=direct) as slide:
            assert slide.mpp == pytest.approx(0.243094, abs=1e-5)
            assert max(offset_between(*pair) for pair in slide.read_views(points, PAIR)) <= 1
            assert slide.read_views([[300, 300]], PAIR).min() > 235  # glass, also where tiles are omitted


@pytest.mark.parametrize("direct", [True, False])
@pytest.mark.parametrize(
    ("mpp", "downsamples"), [(0.243, (1, 2, 4)), (0.226, (1, 2)), (0.263, (1, 4)), (0.499, (1,))]
)
def test_a_mark_at_the_point_is_centred_and_true_to_scale(tmp_path, mpp, downsamples, direct):
    image = np.full((1303, 1501, 3), 255, np.uint8)
    image[690:750, 881:941] = 0  # 60 px wide, around (911, 720)
    with open_slide(write_pyramid(tmp_path / "a.tif", image, mpp, downsamples), direct=direct) as slide:
        views = [*PAIR, View(0.972, 256)]
        for view, pixels in zip(views, slide.read_views([[911, 720]], views)[0], strict=True):
            rows, columns = np.nonzero(pixels[..., 1] < 128)
            assert np.abs([rows.mean() - 127.5, columns.mean() - 127.5]).max() <= max(1, 0.6 * mpp / view.mpp)
            assert len(rows) ** 0.5 == pytest.approx(60 * mpp / view.mpp, abs=1.5)


def test_each_tile_is_decoded_once_and_views_come_back_in_the_order_asked(tmp_path):
    image = texture(2048, 2048)
    points = np.random.default_rng(0).integers(200, 1800, (120, 2))
    with open_slide(write_pyramid(tmp_path / "a.tif", image)) as slide:
        decoded, decode = Counter(), slide.source.decode
        slide.source.tiles = TileCache(lambda key: decoded.update([key]) or decode(key), capacity=56)
        pixels = slide.read_views(points, PAIR, threads=3)
        assert len(slide.source.tiles.entries) == 56 < len(decoded)
    assert set(decoded.values()) == {1}
    expected = np.stack([image[y - 128 : y + 128, x - 128 : x + 128] for x, y in points])
    assert np.abs(pixels[:, 1].astype(int) - expected).mean() < 4


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_plain_regions_are_read_exactly_and_mirrored_at_their_edge(tmp_path, name):
    image = texture(100, 120)
    Image.fromarray(image).save(tmp_path / name)
    with open_slide(tmp_path / name, mpp=1.0) as slide:
        inside, corner = slide.read_views([[60, 50], [0, 0]], [View(1.0, 20)])[:, 0]
    np.testing.assert_array_equal(inside, image[40:60, 50:70])
    np.testing.assert_array_equal(corner, np.pad(image[:10, :10], ((10, 0), (10, 0), (0, 0)), "symmetric"))


def test_transparent_pixels_are_glass(tmp_path):
    Image.new("RGBA", (64, 64), (0, 0, 0, 0)).save(tmp_path / "a.png")
    assert open_slide(tmp_path / "a.png", 1.0).overview().min() == 255


@pytest.mark.parametrize("seed", range(6))
def test_overview_is_the_mean_of_each_cell(tmp_path, seed):
    rng = np.random.default_rng(seed)
    (height, width), mpp = rng.integers(300, 2600, 2), rng.choice([0.226, 0.243, 0.499, 0.972])
    image = cv2.GaussianBlur(texture(height, width), (0, 0), 8)
    with open_slide(write_pyramid(tmp_path / "a.tif", image, mpp, (1, 2, 4)[: 1 + seed % 3])) as slide:
        overview, cell = slide.overview(), slide.grid.cell_px
    rows, columns = height // cell, width // cell
    expected = image[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell, 3).mean((1, 3))
    assert overview.shape[:2] == (-(-height // cell), -(-width // cell))
    assert np.abs(overview[:rows, :columns] - expected).mean() < 2


def test_unknown_and_absurd_resolutions_are_refused(tmp_path):
    image = np.full((300, 300, 3), PINK, np.uint8)
    Image.fromarray(image).save(tmp_path / "plain.jpg", dpi=(72, 72))
    cases = {
        tmp_path / "plain.jpg": "records no resolution",
        write_pyramid(tmp_path / "screen.tif", image, mpp=352.8): "no scanner's",
        write_pyramid(tmp_path / "tenfold.tif", image, mpp=2.43): "no scanner's",
        write_pyramid(tmp_path / "oblong.tif", image, mpp=0.25, mpp_y=0.5): "not square",
    }
    for path, cause in cases.items():
        with pytest.raises(NodeScoutError, match=f"{path.name}.*{cause}.*mpp="):
            open_slide(path)
        assert open_slide(path, mpp=0.25).mpp == 0.25
    with pytest.raises(NodeScoutError, match="mpp=40 is not between"):
        open_slide(tmp_path / "plain.jpg", mpp=40)


def test_files_that_are_no_slide_are_refused(tmp_path):
    whole = write_pyramid(tmp_path / "whole.tif", texture(600, 600), downsamples=(1,)).read_bytes()
    Image.fromarray(texture(300, 300)).save(tmp_path / "whole.png")
    Image.new("L", (64, 64)).save(tmp_path / "grey.png")
    contents = {"empty.tif": b"", "text.svs": b"hello", "cut.tif": whole[: len(whole) // 2]}
    contents["cut.png"] = (tmp_path / "whole.png").read_bytes()[:5000]
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    for name in *contents, "grey.png", "absent.tif":
        with pytest.raises(NodeScoutError, match=name):
            open_slide(tmp_path / name, 0.25).overview()


@pytest.mark.parametrize("direct", [True, False])
@pytest.mark.parametrize("damage", ["head", "middle", "tail"])
def test_a_damaged_tile_is_never_read_as_tissue(tmp_path, direct, damage):
    path = write_pyramid(tmp_path / "a.tif", texture(1024, 1024))
    with tifffile.TiffFile(path) as tiff:
        start, size = tiff.pages[0].dataoffsets[5], tiff.pages[0].databytecounts[5]
    first, last = {"head": (0, size // 2), "middle": (size // 3, size * 2 // 3), "tail": (size // 2, size)}[
        damage
    ]
    with path.open("r+b") as file:
        file.seek(start + first)
        file.write(bytes(last - first))
    with pytest.raises(NodeScoutError, match=r"a\.tif is damaged"), open_slide(path, direct=direct) as slide:
        slide.read_views([[384, 384]], PAIR)
