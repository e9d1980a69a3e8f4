import io
import pickle

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from containers import (
    DICOM_CODECS,
    MPP,
    assert_shows,
    resolution,
    smaller,
    stained,
    tiles,
    whole,
    write_any,
    write_tiff,
)
from PIL import Image
from pydicom import uid

from benchmarks.container_writers import write_dicom_level
from nodescout import NodeScoutError, open_slide
from nodescout.slides.backends import jpeg2000

JPEG_FRAME = DICOM_CODECS[uid.JPEGBaseline8Bit]


def stored_downsamples(slide):
    return [level.downsample for level in slide.levels if level.shrink == 1]


@pytest.mark.parametrize("seed", range(36))
def test_any_container_gives_the_same_pixels_at_every_level(tmp_path, seed):
    image = stained(*np.random.default_rng(seed).integers(280, 330, 2))
    with open_slide(write_any(tmp_path, image, seed)) as slide:
        assert (slide.mpp, slide.scenes, slide.notes) == (pytest.approx(MPP), (), ())
        assert_shows(slide, image, tolerance=4)
        np.testing.assert_array_equal(whole(pickle.loads(pickle.dumps(slide))), whole(slide))


@pytest.mark.parametrize("pyramid", ["subifds", "flagged", "unmarked"])
def test_every_stored_level_is_found(tmp_path, pyramid):
    path = write_tiff(tmp_path / "a.tif", stained(603, 501), "jpeg", (1, 3, 8), pyramid, tile=(64, 64))
    assert stored_downsamples(open_slide(path)) == [1, 3, 8]


def test_sixteen_bits_alpha_palettes_and_separate_channels_are_read(tmp_path):
    image = stained(96, 128)
    rgba, on_glass = np.dstack([image, np.full((96, 128), 255, np.uint8)]), image.copy()
    rgba[:20], on_glass[:20] = 0, 255
    indexed = Image.fromarray(image).quantize()
    palette = np.resize(indexed.getpalette(), (256, 3)).astype(np.uint16).T * 257
    cases = {
        "16.tif": (
            image.astype(np.uint16) * 257,
            {"byteorder": ">", "compression": "zlib", "predictor": 2},
            image,
        ),
        "12.tif": (image.astype(np.uint16) * 16, {}, image),
        "alpha.tif": (rgba, {"tile": (32, 32)}, on_glass),
        "extra.tif": (
            rgba * np.uint8([1, 1, 1, 0]),
            {"photometric": "rgb", "extrasamples": [0]},
            rgba[..., :3],
        ),
        "palette.tif": (np.asarray(indexed), {"colormap": palette}, np.asarray(indexed.convert("RGB"))),
        "channels.ome.tif": (np.moveaxis(image, 2, 0), {"photometric": "minisblack"}, image),
    }
    for name, (stored, options, expected) in cases.items():
        tifffile.imwrite(tmp_path / name, stored, **options)
        np.testing.assert_array_equal(whole(open_slide(tmp_path / name, MPP)), expected, name)


def test_the_resolution_is_taken_from_wherever_it_is_recorded(tmp_path):
    nanometres = {
        f"PhysicalSize{axis}{end}": value for axis in "XY" for end, value in (("", 500), ("Unit", "nm"))
    }
    cases = {
        "xml.ome.tif": {"metadata": nanometres, "resolution": (72, 72)},
        "tags.ome.tif": resolution(0.5),
        "inches.tif": {"resolution": (50_800, 50_800)},
        "imagej.tif": {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "micron"}},
        "motic.svs": {"tile": (32, 32), "description": "Motic V1|AppMag = 20|MPP = 0.5", "metadata": None},
        "comma.svs": {"tile": (32, 32), "description": "Aperio Image|MPP = 0,5000", "metadata": None},
        "json.tif": {"metadata": {"mpp": 0.5}},
    }
    for name, options in cases.items():
        tifffile.imwrite(tmp_path / name, stained(64, 64), **options)
    Image.fromarray(stained(64, 64)).save(tmp_path / "a.png", dpi=(50_800, 50_800))
    assert {name: open_slide(tmp_path / name).mpp for name in [*cases, "a.png"]} == pytest.approx(
        dict.fromkeys([*cases, "a.png"], 0.5)
    )


@pytest.mark.parametrize("container", ["tiff", "dicom", "tiff through OpenSlide"])
@pytest.mark.parametrize("stored", ["ycbcr 420", "ycbcr 444", "rgb", "rgb under a JFIF marker"])
@pytest.mark.parametrize("tag", ["rgb", "ycbcr"])
def test_colour_follows_the_jpeg_data_whatever_the_tag(tmp_path, container, stored, tag):
    if container == "tiff through OpenSlide" and tag == "ycbcr" and "rgb" in stored:
        return  # OpenSlide clips these colours, so they cannot be put right afterwards
    image, space = stained(128, 192), "YCbCr" if "JFIF" in stored else "RGB"
    options = (
        {"subsampling": stored[-3:]} if "ycbcr" in stored else {"outcolorspace": space, "subsampling": "444"}
    )
    frames = [imagecodecs.jpeg8_encode(tile, 95, colorspace=space, **options) for tile in tiles(image, 64)]
    if container == "dicom":
        name = "RGB" if tag == "rgb" else "YBR_FULL"
        path = write_dicom_level(
            tmp_path / "a.dcm", frames, (192, 128), 64, MPP, "", PhotometricInterpretation=name
        )
    else:
        path = tmp_path / "a.tif"
        tifffile.imwrite(path, iter(frames), shape=image.shape, dtype="u1", tile=(64, 64), compression="jpeg")
        with tifffile.TiffFile(path, mode="r+") as tiff:
            tiff.pages[0].tags["PhotometricInterpretation"].overwrite(2 if tag == "rgb" else 6)
    assert_shows(open_slide(path, MPP, direct="OpenSlide" not in container), image)


@pytest.mark.parametrize("conversions", [1, 2], ids=["as Aperio", "again at each level, as libvips"])
def test_jpeg_2000_that_holds_ycbcr_gives_true_colours(tmp_path, conversions):
    def ycbcr(rgb):
        return cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]

    image = stained(256, 256)
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        levels = [ycbcr(image), smaller(ycbcr(ycbcr(image) if conversions == 2 else image), 2)]
        for number, level in enumerate(levels):
            frames = [imagecodecs.jpeg2k_encode(t, codecformat="j2k", mct=False) for t in tiles(level, 128)]
            layout = {"shape": level.shape, "dtype": "u1", "tile": (128, 128), "subfiletype": number}
            tiff.write(iter(frames), compression=33002 + conversions, metadata=None, **layout)
    assert_shows(open_slide(tmp_path / "a.tif", MPP), image, tolerance=5)


@pytest.mark.parametrize(
    ("options", "is_cut_short"),
    [
        ({}, True),
        ({"irreversible": True, "mct": 1, "quality_layers": [8]}, True),
        ({"progression": "RPCL", "precinct_size": (64, 64), "quality_layers": [30, 8]}, True),
        ({"progression": "LRCP", "quality_layers": [30, 8]}, False),
        ({"progression": "CPRL"}, False),
        ({"tile_size": (64, 64)}, False),
    ],
)
def test_jpeg_2000_cut_short_equals_pillows_reduced_decoding(options, is_cut_short):
    Image.fromarray(stained(120, 136)).save(file := io.BytesIO(), "JPEG2000", no_jp2=True, **options)
    for dropped in 1, 2, 3:
        pixels, shrink = jpeg2000.decode(file.getvalue(), 2**dropped)
        assert shrink == (2**dropped if is_cut_short else 1)
        with Image.open(file) as expected:
            expected.reduce = dropped * is_cut_short
            expected.load()
            np.testing.assert_array_equal(pixels, np.asarray(expected))


def write_without_tiles(path, image, omitted):
    """Levels 1, 2 and 8 times smaller, as TIFF or DICOM. `omitted` lists the tiles that each leaves out."""
    for factor, missing in zip((1, 2, 8), omitted, strict=True):
        level = smaller(image, factor)
        frames = [b"" if n in missing else JPEG_FRAME(tile) for n, tile in enumerate(tiles(level, 32))]
        if path.suffix:
            layout = {"shape": level.shape, "dtype": "u1", "tile": (32, 32), "subfiletype": int(factor > 1)}
            tifffile.imwrite(path, iter(frames), append=True, compression="jpeg", metadata=None, **layout)
        else:
            write_dicom_level(path / f"{factor}.dcm", frames, level.shape[1::-1], 32, MPP * factor, "")
    return path


@pytest.mark.parametrize(("name", "direct"), [("a.tif", True), ("dicom", True), ("a.tif", False)])
def test_an_empty_tile_of_a_small_level_is_filled_from_a_finer_one(tmp_path, name, direct):
    image = stained(512, 512)
    path = write_without_tiles(tmp_path / name, image, [(), (4, 5, 63), (1, 2)])
    with open_slide(path, MPP, direct=direct) as slide:
        assert_shows(slide, image)
        slide.read_cells(0, 0, 64, 64, 4)
        assert not slide.unread(np.ones((64, 64), bool)).any()


def write_philips(path, image, spacings, padded_to=128):
    """Every page is padded to whole tiles. The levels' spacings are nominal, unlike the scan's."""

    def spacing(mpp):
        return f'<Attribute Name="DICOM_PIXEL_SPACING">"{mpp / 1000:g}" "{mpp / 1000:g}"</Attribute>'

    levels = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(0.227273 * each)}</DataObject>'
        for each in spacings
    )
    about = (
        '<DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES"><Array><DataObject>'
        f'<Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>{spacing(0.2269)}'
        f'<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>{levels}</Array></Attribute>'
        "</DataObject></Array></Attribute></DataObject>"
    )
    with tifffile.TiffWriter(path) as tiff:
        for factor in spacings[:3]:
            level = smaller(image, factor)
            margins = (0, -level.shape[0] % padded_to), (0, -level.shape[1] % padded_to), (0, 0)
            tiff.write(
                np.pad(level, margins, constant_values=255),
                tile=(128, 128),
                compression="jpeg",
                subfiletype=int(factor > 1),
                software="Philips DP v1.0",
                description=about if factor == 1 else None,
                metadata=None,
            )
    return path


@pytest.mark.parametrize(
    ("spacings", "padded_to"),
    [((1, 2, 4), 128), ((1, 4, 16), 128), ((1, 2, 4), 1), ((1, 2, 4, 8, 16), 128)],
    ids=["whole", "levels four times apart", "cropped with no padding", "cropped to fewer levels"],
)
def test_philips_levels_follow_the_pixel_spacing_and_not_the_padded_sizes(tmp_path, spacings, padded_to):
    image = stained(300, 601)
    with open_slide(path := write_philips(tmp_path / "a.tiff", image, spacings, padded_to)) as slide:
        assert (slide.mpp, stored_downsamples(slide)) == (pytest.approx(0.2269), [*spacings[:3]])
        assert_shows(slide, image)
    if len(spacings) == 3:  # OpenSlide refuses the other
        assert openslide.OpenSlide(path).level_downsamples == spacings


def test_padded_dicom_levels_follow_the_pixel_spacing_too(tmp_path):
    image = stained(384, 384)
    for factor in 1, 2, 4:  # 384, 256 and 128 px wide
        frames = [*map(JPEG_FRAME, tiles(smaller(image, factor), 128))]
        side = 128 * round(len(frames) ** 0.5)
        write_dicom_level(tmp_path / f"{factor}.dcm", frames, (side, side), 128, MPP * factor, "")
    with open_slide(tmp_path) as slide:
        assert stored_downsamples(slide) == [1, 2, 4]
        assert_shows(slide, image)


def test_a_dicom_level_in_several_files_is_joined_or_refused_if_one_is_missing(tmp_path):
    image = stained(128, 192)
    frames = [*map(JPEG_FRAME, tiles(image, 64))]
    for number, part in (1, frames[:4]), (2, frames[4:]):
        joined = {"ConcatenationUID": "1.2.3", "InConcatenationNumber": number}
        write_dicom_level(tmp_path / f"{3 - number}.dcm", part, (192, 128), 64, MPP, "", **joined)
    assert_shows(open_slide(tmp_path), image)
    (tmp_path / "1.dcm").unlink()
    with pytest.raises(NodeScoutError, match="a file of its series is missing"):
        open_slide(tmp_path)
