import gc
import multiprocessing
import pickle
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import cv2
import numpy as np
import openslide
import pytest
import tifffile
from containers import smaller
from PIL import Image
from support import CHECKOUT, PINK, square, texture, write_outlines, write_pyramid

from nodescout import View, open_slide
from nodescout.core.geometry import Box
from nodescout.slides.backends.tile_cache import TileCache
from nodescout.slides.backends.tiled_source import TiledSource
from nodescout.slides.names import only_slides

PAIR = View(0.486, 256), View(0.243, 256)


def assert_equals_openslide(path):
    rng = np.random.default_rng(0)
    with open_slide(path) as slide, openslide.OpenSlide(path) as handle:
        assert isinstance(slide.source, TiledSource)
        stored = [index for index, level in enumerate(slide.levels) if level.shrink == 1]
        for number, index in enumerate(stored[:3]):
            level = slide.levels[index]
            side = min(300, level.width_px, level.height_px)
            for left, top in rng.integers(
                0, (level.width_px - side + 1, level.height_px - side + 1), (8, 2)
            ).tolist():
                corner = int(left * level.downsample), int(top * level.downsample)
                rgba = np.asarray(handle.read_region(corner, number, (side, side)))
                expected = np.where(rgba[..., 3:] == 0, 255, rgba[..., :3])
                np.testing.assert_array_equal(
                    slide.source.read(index, Box(left, top, side, side))[0], expected
                )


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
def test_other_projects_files_give_openslides_pixels(reference_data, name):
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
        CHECKOUT / "benchmarks/composite_slide.py",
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
    image[690:750, 881:941] = 20  # 60 px wide, around (911, 720)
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
        slide.source.tiles = TileCache(lambda key: decoded.update([key]) or decode(key), 56 * 256 * 256 * 3)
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


def test_levels_at_odd_downsamples_hold_openslides_pixels_in_the_right_place(tmp_path):
    image, path = cv2.GaussianBlur(texture(1000, 1200), (0, 0), 4), tmp_path / "a.tif"
    for width, height in (1200, 1000), (444, 370):  # 2.7 times smaller
        level = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        tifffile.imwrite(
            path,
            level,
            append=True,
            tile=(128, 96),
            compression="jpeg",
            subfiletype=int(width < 1200),
            metadata=None,
        )
    with open_slide(path, 0.25) as slide, openslide.OpenSlide(path) as handle:
        assert [level.downsample for level in slide.levels[:3]] == pytest.approx([1, 2, 2.7], abs=0.01)
        expected = np.asarray(handle.read_region((0, 0), 1, (444, 370)))[..., :3]
        np.testing.assert_array_equal(slide.source.read(2, Box(0, 0, 444, 370))[0], expected)
    expected = cv2.resize(image[608:992, 800:1184], (128, 128), interpolation=cv2.INTER_AREA)
    for direct in True, False:
        view = open_slide(path, 0.25, direct=direct).read_views([[992, 800]], [View(0.75, 128)])[0, 0]
        assert np.abs(view.astype(int) - expected).mean() < 5


@pytest.mark.parametrize("options", [{}, {"space": "rgb"}, {"tile": 240}], ids=str)
@pytest.mark.parametrize("shrink", [2, 4, 8])
def test_a_missing_level_is_decoded_small_and_equals_the_shrunk_image(tmp_path, options, shrink):
    image = cv2.GaussianBlur(texture(704, 800), (0, 0), 6)
    with open_slide(write_pyramid(tmp_path / "a.tif", image, downsamples=(1,), **options)) as slide:
        slide.source.tiles.clear()
        pixels = slide.read_cells(2, 3, 20, 21, px_per_cell=32 // shrink)
        widths = {slide.source.tiles[key].shape[1] for key in list(slide.source.tiles.entries)}
    assert widths == {options.get("tile", 256) // shrink}
    expected = image[64:704, 96:768].reshape(640 // shrink, shrink, -1, shrink, 3).mean((1, 3))
    assert np.abs(pixels - expected).mean() < 2


def test_black_background_is_glass_but_a_black_nucleus_is_not(tmp_path):
    image = np.full((512, 512, 3), PINK, np.uint8)
    image[:, :256] = image[240:256, 304:320] = 0
    with open_slide(write_pyramid(tmp_path / "a.tif", image, 0.486)) as slide:
        view = slide.read_views([[256, 256]], [View(0.486, 256)])[0, 0]
        assert slide.read_cells(0, 0, 32, 32, 8)[:, :120].min() == 255
    assert view[:, :124].min() == 255
    assert view[116:124, 180:188].max() < 10
    assert np.abs(view[:100, 140:].astype(int) - PINK).max() < 4


@pytest.mark.parametrize("direct", [True, False])
def test_a_slide_with_bounds_keeps_openslides_frame(tmp_path, direct):
    def scan(width, height, side_nm, x_nm, y_nm, page):
        return (
            f'<image><pixels sizeX="{width}" sizeY="{height}">'
            f'<dimension sizeX="{width}" sizeY="{height}" r="0" ifd="{page}"/></pixels>'
            f'<view sizeX="{side_nm}" sizeY="{side_nm}" offsetX="{x_nm}" offsetY="{y_nm}"/>'
            "<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>"
            "<illuminationSettings><illuminationSource>brightfield</illuminationSource>"
            "</illuminationSettings></scanSettings></image>"
        )

    about = (
        '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        '<collection sizeX="512000" sizeY="512000">'
        f"{scan(64, 64, 512_000, 0, 0, 0)}{scan(256, 256, 128_000, 150_000, 100_000, 1)}</collection></scn>"
    )
    image = texture(256, 256)
    with tifffile.TiffWriter(tmp_path / "a.scn", bigtiff=True) as tiff:
        tiff.write(texture(64, 64), tile=(64, 64), description=about, metadata=None)
        tiff.write(image, tile=(64, 64), metadata=None)
    with open_slide(tmp_path / "a.scn", 0.5, direct=direct) as slide:
        assert (slide.width_px, slide.bounds_px) == (1024, (300, 200))
        inside, outside = slide.read_views([[300 + 128, 200 + 128], [100, 100]], [View(0.5, 64)])[:, 0]
    np.testing.assert_array_equal(inside, image[96:160, 96:160])
    assert outside.min() == 255
    assert open_slide(write_pyramid(tmp_path / "b.tif", image)).bounds_px == (0, 0)


def test_the_files_of_a_dicom_slide_are_one_slide(reference_data, tmp_path):
    for name in "a.dcm", "b.dcm":
        shutil.copyfile(reference_data / "slide_formats/dicom/tiny.dcm", tmp_path / name)
    (tmp_path / "other.dcm").write_bytes(b"not DICOM")
    assert [path.name for path in only_slides(tmp_path.iterdir())] == ["b.dcm", "other.dcm"]


@pytest.fixture(params=["direct", "openslide", "image"])
def used_slide(request, tmp_path):
    """A slide that has been read from, and the views it gave."""
    write_pyramid(tmp_path / "a.tif", texture(600, 600))
    Image.fromarray(texture(600, 600)).save(tmp_path / "a.png")
    name = "a.png" if request.param == "image" else "a.tif"
    with open_slide(tmp_path / name, 0.243, direct=request.param == "direct") as slide:
        yield slide, slide.read_views([[300, 300]], PAIR)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_reads_though_the_parent_held_every_lock(used_slide):
    slide, expected = used_slide

    def child():
        sys.exit(int(not np.array_equal(slide.read_views([[300, 300]], PAIR), expected)))

    gc.collect()  # what earlier tests left may own threads, which the child could never join
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    with ExitStack() as held:
        if isinstance(slide.source, TiledSource):
            held.enter_context(slide.source.tiles.lock)
        process.start()
    process.join(60)
    assert process.exitcode == 0
    np.testing.assert_array_equal(slide.read_views([[300, 300]], PAIR), expected)


def test_a_pickled_slide_outlives_the_original(used_slide):
    slide, expected = used_slide
    pickled = pickle.dumps(slide)
    slide.close()
    with pickle.loads(pickled) as twin:
        np.testing.assert_array_equal(twin.read_views([[300, 300]], PAIR), expected)


def test_a_spawned_process_reads_a_slide(tmp_path):
    path = write_pyramid(tmp_path / "a.tif", texture(600, 600))
    with open_slide(path) as slide, multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(
            pool.apply(slide.read_cells, (0, 0, 9, 9)), slide.read_cells(0, 0, 9, 9)
        )


@pytest.mark.parametrize("mpp", [0.55, 0.7, 0.92])
def test_a_level_between_two_scales_is_shrunk_to_about_its_area_means(reference_data, tmp_path, mpp):
    with open_slide(reference_data / "nodes/small_focus_he.tif") as real:
        image = real.source.read(0, Box(2800, 5800, 400, 400))[0]
    Image.fromarray(image).save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png", mpp) as slide:
        pixels, side = slide.read_cells(0, 0, 24, 24, 8), 24 * slide.grid.cell_px
    difference = pixels - cv2.resize(image[:side, :side], (192, 192), interpolation=cv2.INTER_AREA).astype(
        int
    )
    assert np.abs(difference).mean() < 2
    assert abs(difference.mean()) < 0.2


@pytest.mark.parametrize(
    ("codec", "options", "cell_px", "downsamples"),
    [
        (None, None, 31, (1, 4)),
        (None, None, 29, (1, 4)),
        (None, None, 34, (1, 4)),
        ("jpeg", {"level": 90}, 15, (1, 4)),
        ("jpeg2000", {"level": 42, "reversible": False}, 16, (1, 4)),
        ("jpeg2000", {"reversible": True}, 16, (1, 4)),
        ("jpeg2000", {"level": 42, "reversible": False}, 32, (1,)),
    ],
)
def test_the_scouts_pixels_skip_level_0_and_are_as_sharp_as_its_means(
    reference_data, tmp_path, codec, options, cell_px, downsamples
):
    def sharpness(pixels):
        return np.abs(cv2.Laplacian(pixels[..., 1], cv2.CV_16S)).mean()

    image = np.asarray(Image.open(reference_data / "regions_40x/centre_1_patient_024_node_2.jpg"))
    image = smaller(image, round(32 / cell_px))[: 16 * cell_px, : 16 * cell_px]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for factor in downsamples:
            layout = {"tile": (128, 128), "subfiletype": int(factor > 1), "metadata": None}
            tiff.write(smaller(image, factor), compression=codec, compressionargs=options, **layout)
    with open_slide(tmp_path / "a.tif", 7.776 / cell_px) as slide:
        slide.source.tiles.clear()
        pixels = slide.read_cells(0, 0, 16, 16, 8)
        assert all(level > 0 for level, _ in slide.source.tiles.entries)
    expected = cv2.resize(image, (128, 128), interpolation=cv2.INTER_AREA)
    assert 0.85 < sharpness(pixels) / sharpness(expected) < 1.15
    assert np.abs(pixels - expected.astype(int)).mean() < 6
