"""A plain OpenSlide and Pillow loop that cuts pairs into tar files, with a process for each core.

    python cutting.py POINTS.json OUT

The points of each slide are given, so it finds no tissue and works out no labels.

Both sides write JPEG at quality 95 with full-resolution colour, and the codec bounds both. Coarser patches
would make training see other pixels than detection does, and decoding part of a tile would miss damage to it.
"""

import io
import json
import os
import sys
import tarfile
from multiprocessing import Pool
from pathlib import Path

import openslide


def cut(path: str, points: list[list[int]], out: Path) -> None:
    with openslide.OpenSlide(path) as slide, tarfile.open(out / f"{Path(path).stem}.tar", "w") as tar:
        for x, y in points:
            for level in 1, 0:
                view, file = (
                    slide.read_region((x - (128 << level), y - (128 << level)), level, (256, 256)),
                    io.BytesIO(),
                )
                view.convert("RGB").save(file, "jpeg", quality=95, subsampling=0)
                member = tarfile.TarInfo(f"{x}_{y}.{level}.jpg")
                member.size = file.tell()
                tar.addfile(member, io.BytesIO(file.getvalue()))


if __name__ == "__main__":
    slides = json.loads(Path(sys.argv[1]).read_bytes())
    with Pool(len(os.sched_getaffinity(0))) as pool:
        pool.starmap(cut, [(path, points, Path(sys.argv[2])) for path, points in slides.items()])
