"""Times detection on one full-size slide in each container, beside the same slide in tiled JPEG.

python -m benchmarks.containers DATA WORK [--only NAME ...]

The slide is 25 x 16 mm at 0.5 mpp, with levels four times apart. Its 63 mm2 of tissue repeat one real square,
so each codec has few tiles to encode. A file is deleted once it has been timed.

In one run on two AVX2 cores, tiled JPEG takes 4.7 s, and the others this many times as long. The formats that
OpenSlide reads are unmeasured.

    Container                                          In all      Without its codec's time
    JPEG in OME-TIFF with SubIFDs, DICOM or Leica SCN  0.9 to 1.0
    JPEG in strips                                     1.3
    JPEG with no pyramid                               1.8
    JPEG 2000, JPEG XL, WebP, or planar Deflate        1.4 to 1.9  0.8 to 1.0
    LZW in strips                                      2.1         1.5
    OME-Zarr with Zstandard                            1.0         0.9
"""

import argparse
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import imagecodecs
import numcodecs
import numpy as np
import tifffile

from benchmarks.container_writers import create_ome_zarr, write_dicom_level
from nodescout import open_slide
from nodescout.core.geometry import Box, Pixels
from nodescout.core.parallel import allowed_cores
from nodescout.detection.detector import Detector
from nodescout.detection.settings import DetectionSettings
from nodescout.models.saved import load_model
from nodescout.slides.backends.encoded_tiles import JPEG, Codec

MPP, TILE_PX, STRIP_ROWS = 0.5, 256, 16
FRAME = Box(0, 0, 49_152, 32_768)
TISSUE = Box(16_384, 8_192, 20_480, 12_288)
SQUARE = Box(2560, 5632, 1024, 1024)  # of nodes/small_focus_he.tif
DOWNSAMPLES = 1, 4, 16, 64
ENCODERS: dict[str, Callable[[Pixels], bytes]] = {
    "jpeg": partial(imagecodecs.jpeg8_encode, level=85),
    "jpeg2000": partial(imagecodecs.jpeg2k_encode, level=38, codecformat="j2k"),
    "webp": partial(imagecodecs.webp_encode, level=85, lossless=False),
    "jpegxl": partial(imagecodecs.jpegxl_encode, distance=1.5, effort=3),
    "zlib": imagecodecs.zlib_encode,
    "lzw": imagecodecs.lzw_encode,
}


class RepeatedSlide:
    def __init__(self, square: Pixels) -> None:
        self.squares = {
            factor: cv2.resize(square, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
            for factor in DOWNSAMPLES
        }

    def pixels(self, factor: int, box: Box) -> Pixels:
        square, part = self.squares[factor], box.within(_smaller(TISSUE, factor))
        region = np.full((box.height, box.width, 3), 243, np.uint8)
        rows, columns = (np.arange(span.start, span.stop) % len(square) for span in part.window)
        region[part.relative_to(box).window] = square[np.ix_(rows, columns)]
        return region

    def segments(
        self, factor: int, codec: str, is_striped: bool = False, planar: bool = False
    ) -> Iterator[bytes]:
        level, tissue, period = _smaller(FRAME, factor), _smaller(TISSUE, factor), len(self.squares[factor])
        encoded: dict[object, bytes] = {}
        for channel in (0, 1, 2) if planar else (None,):
            for box in level.tiles(*((level.width, STRIP_ROWS) if is_striped else (TILE_PX, TILE_PX))):
                part = box.within(tissue)
                is_glass = not (part.width and part.height)
                key = is_glass or (channel, box.left % period, box.top % period, part.relative_to(box))
                if key not in encoded:
                    pixels = self.pixels(factor, box)
                    encoded[key] = ENCODERS[codec](pixels if channel is None else pixels[..., channel].copy())
                yield encoded[key]


def _smaller(box: Box, factor: int) -> Box:
    return Box(*(side // factor for side in box))


def tiff(
    folder: Path, slide: RepeatedSlide, codec: str, name: str = "a.tif", levels: int = 4, **layout: Any
) -> Path:
    is_ome, planar = name.endswith(".ome.tif"), layout.get("planar", False)
    with tifffile.TiffWriter(folder / name, bigtiff=True, ome=is_ome) as file:
        for factor in DOWNSAMPLES[:levels]:
            _, _, width, height = _smaller(FRAME, factor)
            is_first = factor == 1
            file.write(
                slide.segments(factor, codec, **layout),
                shape=(3, height, width) if planar else (height, width, 3),
                dtype=np.uint8,
                compression=codec,
                photometric="rgb",
                planarconfig="separate" if planar else "contig",
                tile=None if layout.get("is_striped") else (TILE_PX, TILE_PX),
                rowsperstrip=STRIP_ROWS,
                resolution=(1e4 / MPP / factor,) * 2,
                resolutionunit="centimeter",
                subfiletype=int(not is_first),
                subifds=levels - 1 if is_ome and is_first else None,
                metadata={} if is_ome and is_first else None,
                description=_leica_xml() if name.endswith(".scn") and is_first else None,
            )
    return folder / name


def _leica_xml() -> str:
    sizes = [f'sizeX="{FRAME.width // factor}" sizeY="{FRAME.height // factor}"' for factor in DOWNSAMPLES]
    levels = "".join(f'<dimension {size} r="{n}" ifd="{n}"/>' for n, size in enumerate(sizes))
    width_nm, height_nm = round(FRAME.width * MPP * 1000), round(FRAME.height * MPP * 1000)
    return (
        '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        f'<collection sizeX="{width_nm + 32_000}" sizeY="{height_nm}"><image><pixels>{levels}</pixels>'
        f'<view sizeX="{width_nm}" sizeY="{height_nm}" offsetX="0" offsetY="0"/><scanSettings>'
        "<objectiveSettings><objective>20</objective></objectiveSettings><illuminationSettings>"
        "<illuminationSource>brightfield</illuminationSource></illuminationSettings>"
        "</scanSettings></image></collection></scn>"
    )


def dicom(folder: Path, slide: RepeatedSlide) -> Path:
    for factor in DOWNSAMPLES:
        frames, size_px = [*slide.segments(factor, "jpeg")], _smaller(FRAME, factor)[2:]
        write_dicom_level(
            folder / f"{factor}.dcm", frames, size_px, TILE_PX, MPP * factor, "", has_offsets=False
        )
    return folder


def ome_zarr(folder: Path, slide: RepeatedSlide) -> Path:
    sizes = [_smaller(FRAME, factor)[2:] for factor in DOWNSAMPLES]
    for factor, array in zip(DOWNSAMPLES, create_ome_zarr(folder / "a.zarr", sizes, 1024, MPP), strict=True):
        for tile in _smaller(TISSUE, factor).tiles(2048, 2048):
            box = tile.within(_smaller(FRAME, factor))
            array[0, :, 0, *box.window] = np.moveaxis(slide.pixels(factor, box), 2, 0)
    return folder / "a.zarr"


CONTAINERS: dict[str, Callable[[Path, RepeatedSlide], Path]] = {
    "tiled JPEG": partial(tiff, codec="jpeg"),
    "OME-TIFF with SubIFDs, JPEG": partial(tiff, codec="jpeg", name="a.ome.tif"),
    "one level, JPEG": partial(tiff, codec="jpeg", levels=1),
    "strips, JPEG": partial(tiff, codec="jpeg", is_striped=True),
    "DICOM, JPEG": dicom,
    "Leica SCN, JPEG": partial(tiff, codec="jpeg", name="a.scn"),
    "JPEG 2000": partial(tiff, codec="jpeg2000"),
    "WebP": partial(tiff, codec="webp"),
    "JPEG XL": partial(tiff, codec="jpegxl"),
    "planar, Deflate": partial(tiff, codec="zlib", planar=True),
    "strips, LZW": partial(tiff, codec="lzw", is_striped=True),
    "OME-Zarr, Zstandard": ome_zarr,
}


def timed(detector: Detector, path: Path) -> tuple[float, float, float]:
    """Seconds to open and examine a slide, those in a codec other than JPEG, and the tissue's area."""
    in_codec: list[float] = []

    def counted(decode: Callable[..., Any]) -> Callable[..., Any]:
        def decode_counted(codec: Any, *arguments: Any) -> Any:
            start, decoded = time.thread_time(), decode(codec, *arguments)
            if getattr(codec, "compression", None) not in JPEG:
                in_codec.append(time.thread_time() - start)
            return decoded

        return decode_counted

    zstd = type("Zstd", (numcodecs.Zstd,), {"decode": counted(numcodecs.Zstd.decode)})
    with mock.patch.object(Codec, "decode", counted(Codec.decode)), mock.patch("zarr.codecs.zstd.Zstd", zstd):
        start = time.perf_counter()
        with open_slide(path, tolerant=True) as slide:
            record = detector(slide).record
        return time.perf_counter() - start, sum(in_codec) / allowed_cores(), record.tissue_mm2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="words of the containers' names")
    options = parser.parse_args()
    with open_slide(options.data / "nodes/small_focus_he.tif") as real:
        slide = RepeatedSlide(real.source.read(0, SQUARE)[0])
    detector, folder, baseline = Detector(load_model(), DetectionSettings()), options.work / "containers", 0.0
    detector.scorer.compile()
    print("| Container | Tissue, mm² | Seconds | Of them in its codec | The rest, over tiled JPEG |")
    print("|---" * 5 + "|")
    for name, write in CONTAINERS.items():
        if not baseline or any(word in name for word in options.only):
            folder.mkdir(parents=True)
            try:
                seconds, codec, tissue_mm2 = timed(detector, write(folder, slide))
            finally:
                shutil.rmtree(folder)
            baseline = baseline or seconds
            ratio = (seconds - codec) / baseline
            print(
                f"| {name} | {tissue_mm2:.1f} | {seconds:.1f} | {codec:.1f} | {ratio:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
