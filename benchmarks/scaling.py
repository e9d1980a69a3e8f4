"""Seconds and peak memory of each interface, as whole processes, on small, large and unusual inputs.

    python benchmarks/scaling.py DATA WORK
    python benchmarks/scaling.py DATA WORK --parts cohorts evaluations small_filter --against OTHER_CHECKOUT

The second races this checkout against another commit's.

Each figure is of one run, on two cores with AVX2. 500 real regions of 512 px are staged in 31 s, or 16 a
second, within 0.32 GB. The slides are composites.

    Input                              Seconds  Memory   Tissue  Scouting  Heatmap  Lesions  Writing
    The yardstick slide                22.1     0.80 GB  0.46    18.75     0.22     0.50     0.58
    The same, from Python              19.8     0.77 GB  0.32    17.08     0.17     0.46     0.50
    The same, at 0.5 mpp               24.4     0.85 GB  0.62    20.92     0.13     0.41     0.62
    Ten times its tissue, at 0.5 mpp   261      1.23 GB
    Philips container, a third tumour  21.1     0.85 GB  0.49    17.73     0.16     0.50     0.57
    Half tumour                        18.3     0.87 GB  0.59    15.00     0.16     0.47     0.47
    A region of 2,048 px, from Python  1.7      0.28 GB  0.01    0.38      0.00     0.00     0.15

Fitting the default slide filter to 31 mm2 takes 10 s, and the paper's 22 s. Release 0.1's takes 42 s.
The grade ensemble's features take 0.4 to 1.4 s a slide.

The rest is with release 0.1, and AVX-512.

    Seconds                                                      31 mm2  152 mm2, half tumour
    Mining with the scout                                        1.6     4.0
    The DMC, with sampler=adaptive                               12.7    33.0
    Detection from those scores, with the paper's slide filter   2.4     5.1

Kappa takes 0.8 s for a hundred patients.
"""

import json
import shutil
import sys
import timeit
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle
from pathlib import Path

import numpy as np
import shapely
import tifffile
from composite_dmc import WEIGHTS
from composites import composite, parser_for, philips, yardstick
from race import CHECKOUT, Command, nodescout, race, row, run, script

from nodescout.aggregators.clusters import cluster_features
from nodescout.annotations.formats.asap import write_asap
from nodescout.core.files import atomic
from nodescout.core.tables import write_table
from nodescout.results.saved_result import saved_results

API = """
import nodescout, sys
nodescout.detect(nodescout.open_slide(sys.argv[1], default_mpp=0.243), out="results")
"""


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


def script_of(checkout: Path, name: str, *arguments: object) -> Command:
    return "env", f"PYTHONPATH={checkout / 'src'}", sys.executable, checkout / name, *arguments


@dataclass
class Scaling:
    data: Path
    work: Path
    others: list[Path]  # checkouts of other commits
    runs: int

    def marked(self, name: str, centre: tuple[int, int], radius_px: int, seed: int, *options: object) -> Path:
        """A composite with one round lesion."""
        write_asap(self.work / f"{name}.xml", shapely.MultiPolygon([shapely.Point(centre).buffer(radius_px)]))
        marks = "--annotation", self.work / f"{name}.xml"
        return composite(self.data, self.work / f"{name}/{name}.tif", "valid", None, seed, *marks, *options)

    @cached_property
    def half(self) -> Path:
        return self.marked("half", (50_000, 90_000), 20_100, 2)

    @cached_property
    def block(self) -> Path:
        options = "--size", 32_768, 32_768, "--tissue-mm2", 31, "--container", "generic"
        return self.marked("block", (16_000, 16_000), 3_500, 1, *options)

    def timed(self, name: str, command: Command, folder: str = "scaling", warm: bool = True) -> Path:
        out = self.work / "runs" / folder
        if warm:
            run(command, out)  # to bring the files into the page cache
        timing, stages = run(command, out), Counter()
        for result in saved_results(out / "results"):
            stages.update(result.record.seconds)
        by_stage = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in stages.items())
        row(name, f"{timing.seconds:.1f} s", f"{timing.peak_gb:.2f} GB", by_stage)
        return out

    def slides(self) -> None:
        usual = yardstick(self.data, self.work)
        slides = {
            "The yardstick slide": usual,
            "The same at 0.5 mpp": at_20x(usual, self.work / "20x.tif"),
            "Ten times its tissue, at 0.5 mpp": at_20x(self.block, self.work / "tenfold.tif", 7),
            "Philips container, a third tumour": philips(self.data, self.work),
            "Half tumour": self.half,
        }
        for name, slide in slides.items():
            (result,) = saved_results(self.timed(name, script("detect.py", f"slide={slide}")) / "results")
            heatmap = result.heatmap() / np.float32(255)
            clusters = partial(cluster_features, heatmap, result.grid.cell_um, 0.65)
            row(
                "(the grade ensemble's features)", f"{min(timeit.repeat(clusters, number=1, repeat=2)):.2f} s"
            )
        self.timed("The yardstick slide, from Python", (sys.executable, "-c", API, usual))
        region = self.data / "regions_40x/centre_0_patient_006_node_1.jpg"
        self.timed("A region, from Python", (sys.executable, "-c", API, region))

    def cohorts(self) -> None:
        regions, table = sorted(self.data.glob("regions_10x/*.jpg")), self.work / "cohort.csv"
        for count in 10, 500:
            copies = [self.work / f"cohort/patient_{n // 5:03}_node_{n % 5}.jpg" for n in range(count)]
            for copy, region in zip(copies, cycle(regions)):
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(region, copy)
            write_table(table, None, zip(copies))
            detect = "detect.py", f"slide={table}", "mpp=0.972"
            commands = {each.name: script_of(each, *detect) for each in (*self.others, CHECKOUT)}
            for name, timing in race(commands, self.work / "runs/cohort", self.runs).items():
                rate = f"{count / timing.seconds:.1f} a second"
                row(f"{count} small regions, staged", name, timing, f"{timing.peak_gb:.2f} GB", rate)

    def evaluations(self) -> None:
        """On the results that `cohorts` left. The labels are made up, and the stages are its own."""
        found, labels = self.work / "runs/cohort" / CHECKOUT.name / "results", self.work / "labels.csv"
        slides = [result.name for result in saved_results(found)]
        write_table(labels, ("slide", "label"), zip(slides, cycle(("normal", "tumor"))))
        for task, reference in ("slides", labels), ("camelyon17", found / "submission.csv"):
            evaluate = "evaluate.py", f"task={task}", f"predictions={found}", f"reference={reference}"
            commands = {each.name: script_of(each, *evaluate) for each in (*self.others, CHECKOUT)}
            for name, timing in race(commands, self.work / "runs/evaluation", self.runs).items():
                row(f"task={task}, {len(slides)} slides", name, timing, f"{timing.peak_gb:.2f} GB")

    def listed(self, slide: Path) -> tuple[str, ...]:
        """The options that train on one slide."""
        table = self.work / f"{slide.stem}.csv"
        write_table(table, ("slide", "annotation", "split"), [(slide, slide.with_suffix(".xml"), "train")])
        return "data=csv", f"data.path={table}", "wandb.mode=disabled"

    def small_filter(self) -> None:
        self.fit_filters(self.block)

    def large_filter(self) -> None:
        self.fit_filters(self.half)

    def fit_filters(self, slide: Path) -> None:
        """Each checkout scans the slide once, and then fits each of its filters to the saved scores."""
        options, commands = ("sampler=adaptive", f"weights={WEIGHTS}"), {}
        for checkout in *self.others, CHECKOUT:
            scans = self.work / "scans" / f"{slide.stem}-{checkout.name}"
            scan = script_of(checkout, "detect.py", f"slide={slide}", *options, f"out={scans}")
            run(scan, self.work / "runs/scan")  # which skips a slide that is finished
            for model in sorted(checkout.glob("conf/model/slide_filter*.yaml")):
                fit = f"model={model.stem}", *options, *self.listed(slide), f"results={scans}", "out=run"
                commands[f"{checkout.name}, {model.stem}"] = script_of(checkout, "train.py", *fit)
        runs = self.work / "runs/filter"
        for name, timing in race(commands, runs, self.runs).items():
            figures = json.loads((runs / name / "run/metrics.json").read_bytes())
            quality = f"loss {figures['train/loss']:.4f}, AUC {figures['train/auc']:.4f}"
            row(f"Fitting a filter to {slide.stem}", name, timing, f"{timing.peak_gb:.2f} GB", quality)

    def stages(self) -> None:
        for slide in self.block, self.half:
            data = self.listed(slide)
            mining = "model=scout", "weights=starter", "patches.max_per_kind=50"
            self.timed(f"Mining {slide.stem} with the scout", nodescout("mine", *data, *mining))

            detect = script("detect.py", f"slide={slide}", "sampler=adaptive")
            scans = self.timed(f"The DMC on {slide.stem}", (*detect, f"weights={WEIGHTS}"), "scans", False)
            scanned = f"results={scans / 'results'}"
            fit = script(
                "train.py", "model=slide_filter_paper", "sampler=adaptive", f"weights={WEIGHTS}", *data
            )
            fitted = self.timed("(fitting a filter)", (*fit, scanned, "out=run"), "filter", False)
            self.timed("(applying it)", (*detect, scanned, f"weights={fitted / 'run'}", "force_stages=true"))


def main() -> None:
    parts = "slides", "cohorts", "evaluations", "small_filter", "large_filter", "stages"
    parser = parser_for(__doc__, "the slides take 9 GB")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--against", nargs="+", type=Path, default=[], help="checkouts of other commits")
    parser.add_argument("--runs", type=int, default=1, help="of each part that takes --against")
    options = parser.parse_args()
    others = [checkout.resolve() for checkout in options.against]
    for name in options.parts:
        getattr(Scaling(options.data, options.work, others, options.runs), name)()


if __name__ == "__main__":
    main()
