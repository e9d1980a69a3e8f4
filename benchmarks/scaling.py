"""Seconds and peak memory of each interface, as whole processes, on small, large and unusual inputs."""

import json
import sys
from pathlib import Path

import numpy as np
import shapely
import tifffile
from composites import composite, parser_for, yardstick
from race import Command, nodescout, row, run, script

from nodescout.files import atomic
from nodescout.slides.asap import write_asap
from nodescout.tables import write_table

API = "import nodescout, sys; nodescout.detect(nodescout.open_slide(sys.argv[1]), out='results')"


def at_20x(source: Path, target: Path, repeats: int = 1) -> Path:
    """The same tiles without the finest level, and the whole frame repeated along both sides."""
    if target.exists():
        return target
    with (
        tifffile.TiffFile(source) as tiff,
        atomic(target) as draft,
        tifffile.TiffWriter(draft, bigtiff=True) as copy,
    ):
        for level, page in enumerate(tiff.pages[1:7]):
            tiles = [
                data
                for data, _ in tiff.filehandle.read_segments(
                    page.dataoffsets, page.databytecounts, sort=False
                )
            ]
            order = np.tile(np.arange(len(tiles)).reshape(page.chunked[:2]), (repeats, repeats))
            copy.write(
                (tiles[index] for index in order.ravel()),
                shape=(page.imagelength * repeats, page.imagewidth * repeats, 3),
                dtype=np.uint8,
                tile=page.tile,
                compression="jpeg",
                photometric="ycbcr",
                subsampling=page.subsampling,
                jpegtables=page.jpegtables,
                resolution=page.resolution,
                resolutionunit=page.resolutionunit,
                subfiletype=int(level > 0),
                metadata=None,
            )
    return target


def main() -> None:
    options = parser_for(__doc__, "the slides take 9 GB").parse_args()
    data, work = options.data, options.work
    usual = yardstick(data, work)
    write_asap(work / "half.xml", shapely.MultiPolygon([shapely.Point(50_000, 90_000).buffer(20_100)]))
    half = composite(data, work / "half/half.tif", "valid", None, 2, "--annotation", work / "half.xml")
    philips = composite(data, work / "philips/tumor_009.tif", "valid", 9, 9)
    write_asap(work / "block.xml", shapely.MultiPolygon([shapely.Point(16_000, 16_000).buffer(3_500)]))
    block = (
        "--annotation",
        work / "block.xml",
        "--size",
        32_768,
        32_768,
        "--tissue-mm2",
        31,
        "--container",
        "generic",
    )
    slides = {
        "The yardstick slide": usual,
        "The same at 0.5 mpp": at_20x(usual, work / "20x.tif"),
        "Ten times its tissue, at 0.5 mpp": at_20x(
            composite(data, work / "block/block.tif", "valid", None, 1, *block), work / "tenfold.tif", 7
        ),
        "Philips container, a third tumour": philips,
        "Half tumour": half,
    }

    def timed(name: str, command: Command) -> None:
        run(command, work / "runs/scaling")  # to bring the files into the page cache
        timing = run(command, work / "runs/scaling")
        summaries = [
            json.loads(path.read_bytes()) for path in work.glob("runs/scaling/results/*/summary.json")
        ]
        stages = {
            stage: sum(each["seconds"][stage] for each in summaries)
            for one in summaries[:1]
            for stage in one["seconds"]
        }
        by_stage = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in stages.items())
        row(name, f"{timing.seconds:.1f} s", f"{timing.peak_gb:.2f} GB", by_stage)

    for name, slide in slides.items():
        timed(name, script("detect.py", f"slide={slide}"))
    timed("The yardstick slide, from Python", (sys.executable, "-c", API, usual))

    regions = sorted(data.glob("regions_10x/*.jpg"))
    for count in 10, 100:
        links = [work / f"cohort/patient_{n // 5:03}_node_{n % 5}.jpg" for n in range(count)]
        for number, link in enumerate(links):
            link.parent.mkdir(exist_ok=True)
            link.write_bytes(regions[number % len(regions)].read_bytes())
        write_table(work / "cohort.csv", None, zip(links))
        timed(
            f"{count} small regions, staged", script("detect.py", f"slide={work / 'cohort.csv'}", "mpp=0.972")
        )

    write_table(
        work / "mined.csv",
        ("slide", "annotation", "split"),
        [(s, s.with_suffix(".xml"), "train") for s in (usual, half)],
    )
    mining = (
        "data=csv",
        f"data.path={work / 'mined.csv'}",
        "model=scout",
        "weights=starter",
        "patches.max_per_kind=50",
    )
    timed("Mining two slides with the scout", nodescout("mine", *mining))


if __name__ == "__main__":
    main()
