"""Writes the starter's training tissue as plain pictures and masks, which is all that a GPU machine needs."""

import argparse
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from PIL import Image

from nodescout import open_slide
from nodescout.annotations.outlines import rasterize
from nodescout.annotations.truth import read_truth
from nodescout.core.files import atomic
from nodescout.data.dense_labels import NORMAL, TUMOR, UNKNOWN
from nodescout.slides.tissue.finders import StainedTissue
from recipes.in_memory.tissue import GLASS, MASK_PX
from recipes.real_slides import PARTS, TRAIN, UNLABELLED, Part, ReferenceData

QUALITY = 88


def write_pictures(data: ReferenceData, tiles: Path, parts: Path, folder: Path) -> None:
    """`tiles` is a tile folder with train/ and valid/. The parts are cut out into `parts` on the way."""
    for split in "train", "valid":
        if not (folder / f"{split}.zip").exists():
            _write_tiles(sorted((tiles / split).glob("*/*")), folder / f"{split}.zip")
    for part in PARTS:
        path = folder / f"{part.tissue}-{part.name}.jpg"
        if part.use == TRAIN and not path.exists():
            _write_part(part, data, parts, path)


def _write_tiles(paths: Iterable[Path], target: Path) -> None:
    """All as JPEG, so that the compression does not tell where a tile came from."""
    with atomic(target) as draft, ZipFile(draft, "w") as archive:
        for path in paths:
            content = path.read_bytes()
            if path.suffix != ".jpg":
                Image.open(path).save(stream := BytesIO(), "JPEG", quality=75)  # as the others are
                content = stream.getvalue()
            archive.writestr(f"{path.parent.name}/{path.stem}.jpg", content)


def _write_part(part: Part, data: ReferenceData, parts: Path, path: Path) -> None:
    with open_slide(part.file(data, parts)) as slide:
        grid, tissue = slide.grid, StainedTissue()(slide, slide.overview()).mask
        pixels = slide.read_cells(0, 0, *grid.shape, MASK_PX)  # as detection reads it
    mask = np.where(tissue, NORMAL if part.is_benign else UNKNOWN, GLASS).astype(np.uint8)
    if not part.is_benign and part.tissue != UNLABELLED:
        mask[rasterize(read_truth(part.outlines_file(data, parts)), grid.shape, grid.cell_px)] = TUMOR
    Image.fromarray(mask).save(path.with_suffix(".png"))
    with atomic(path) as draft:
        Image.fromarray(pixels).save(draft, "JPEG", quality=QUALITY, subsampling=0, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="holds tiles/, and gets parts/ and pictures/")
    parser.add_argument("data", type=Path, nargs="+", help="the reference data, in one or more folders")
    options = parser.parse_args()
    folders = (options.work / name for name in ("tiles", "parts", "pictures"))
    write_pictures(ReferenceData(options.data), *folders)


if __name__ == "__main__":
    main()
