"""NodeScout and its baselines in turn, as whole processes: median seconds (runs), and their ratio.

A floor is the decoding, encoding and arithmetic that floor.py counts, spread over the cores. Detection's
also has its start: importing its libraries. The peers are installed into WORK from PyPI on first use, and
the slides written there.
"""

import compileall
import json
import os
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from composite_dmc import WEIGHTS
from composites import composite, parser_for, philips, yardstick
from froc_check import CELL_PX, draw_detections
from peer_commands import REQUIREMENTS, Peer
from race import CHECKOUT, Command, Timing, nodescout, race, row, run, script
from scanner_slides import CODECS, ONE_NODE, SMALL, VENOUS, as_scanned

from nodescout import evaluate_camelyon16
from nodescout.annotations.truth import read_truth
from nodescout.core.offline import TELEMETRY_OFF
from nodescout.core.parallel import allowed_cores
from nodescout.core.tables import write_table
from nodescout.data.shards import read_shard_set
from nodescout.results.saved_result import saved_results

TRAINING_PAIRS = 1280
SCANNERS_MPP = 0.25, 0.5
DETECTION_START = sys.executable, "-c", "import hydra, cv2, jinja2, openslide, openvino, shapely, tifffile"


@dataclass
class Bench:
    data: Path
    work: Path
    peers: list[Peer]
    whole: bool  # rewrite all of the real slide, and not only one node

    @cached_property
    def slide(self) -> Path:
        return yardstick(self.data, self.work)

    @cached_property
    def slide_list(self) -> tuple[str, ...]:
        other = philips(self.data, self.work)
        rows = [(slide, slide.with_suffix(".xml"), "train") for slide in (self.slide, other)]
        write_table(self.work / "slides.csv", ("slide", "annotation", "split"), rows)
        return "data=csv", f"data.path={self.work / 'slides.csv'}"

    def detect(self) -> None:
        self._on_composite("resnet18", {"detect.py, composite": ()})

    def real(self) -> None:
        self._on_real("detect.py, real slide", self.data / VENOUS, "JPEG")

    def scanners(self) -> None:
        name, box = ("whole", None) if self.whole else ("one_node", ONE_NODE)
        for codec, mpp in product(CODECS, SCANNERS_MPP):
            slide = as_scanned(self.data / VENOUS, self.work / name, mpp, codec, box)
            self._on_real(f"detect.py, {name.replace('_', ' ')}, {slide.stem}", slide, codec)

    def dmc(self) -> None:
        guided = f"weights={WEIGHTS}", "scout=starter", "force_stages=true"
        adaptive = f"weights={WEIGHTS}", "sampler=adaptive"
        self._on_composite("trunk", {"detect.py, scout and DMC": guided, "detect.py, adaptive DMC": adaptive})

    def train(self) -> None:
        cache = self.work / "cache"
        run(nodescout("prepare", *self.slide_list, f"cache={cache}"), self.work / "runs/prepare")
        shards = "data=shards", f"data.url={cache}", f"loader.epoch_size={TRAINING_PAIRS}"
        ours = "train", *shards, "trainer.max_epochs=1", "wandb.mode=disabled"
        jobs = {
            f"train.py, {TRAINING_PAIRS} pairs": ours,
            "train.py, fp32": (*ours, "trainer.precision=32-true"),
        }
        plain = script("benchmarks/baselines/training.py", cache, TRAINING_PAIRS)
        self._against(jobs, {"plain": plain})

    def cut(self) -> None:
        ours, first = ("prepare", *self.slide_list), self.work / "runs/prepare"
        run(nodescout(*ours), first)
        points = {}
        for slide in self.slide, philips(self.data, self.work):
            shards = read_shard_set(next(first.glob(f"cache/shards/*/{slide.stem}-*"))).shards
            about = [sample["json"] for shard in shards for sample in shard.read()]
            points[str(slide)] = sorted(([each["x"], each["y"]] for each in about), key=lambda at: at[::-1])
        (self.work / "points.json").write_text(json.dumps(points))
        plain = script("benchmarks/baselines/cutting.py", self.work / "points.json", ".")
        self._against({f"Cutting {sum(map(len, points.values()))} pairs": ours}, {"plain": plain})

    def froc(self) -> None:
        outlines, points, rng = self.work / "outlines", self.work / "points", np.random.default_rng(0)
        with zipfile.ZipFile(self.data / "camelyon16/annotations.zip") as archive:
            archive.extractall(outlines)
        for path in sorted(outlines.iterdir()):
            tumor = read_truth(path)
            probabilities, at = draw_detections(tumor, np.int64(tumor.bounds[:1:-1]) // CELL_PX, rng)
            write_table(points / f"{path.stem}.csv", None, zip(probabilities, *at.T, strict=True))
        ours = (
            "evaluate",
            "task=camelyon16",
            f"predictions={points}",
            f"annotations={outlines}",
            "errata=false",
        )
        plain = script(
            "benchmarks/baselines/froc.py", outlines, points, self.data / "camelyon16/slide_sizes.csv"
        )
        self._against(
            {"FROC, 110 slides": ours},
            {"MONAI": plain},
            lambda out: f"FROC {json.loads((out / 'evaluation/metrics.json').read_bytes())['froc']:.3f}",
        )

    def start(self) -> None:
        region = f"slide={self.data / 'regions_40x/centre_0_patient_006_node_1.jpg'}", "mpp=0.243"
        commands = {
            "--help": script("detect.py", "--help"),
            "(importing Hydra)": (sys.executable, "-c", "import hydra"),
            "small region": script("detect.py", *region),
            "(importing its libraries)": DETECTION_START,
        }
        for name, timing in race(commands, self.work / "runs").items():
            row(name, timing, "", "", "", "")

    def _against(
        self,
        jobs: dict[str, Command],
        baselines: dict[str, Command],
        about: Callable[[Path], str] | None = None,
    ) -> None:
        """`jobs` are arguments of `nodescout`, and `about` describes the folder that one ran in."""
        runs = self.work / "runs"
        timings = race({name: nodescout(*job) for name, job in jobs.items()} | baselines, runs)
        best = min(baselines, key=lambda name: timings[name].seconds)
        for name, job in jobs.items():
            ours, theirs = timings[name], timings[best]
            notes = f"{ours.peak_gb:.2f} GB" + (f", {about(runs / name)}" if about else "")
            ratio = f"{theirs.seconds / ours.seconds:.3g}x"
            row(name, ours, f"{best}, {theirs}", ratio, self._floor(job, ours), notes)
        for name in baselines:
            theirs = timings[name]
            row(f"({name})", "", theirs, "", "", f"{theirs.peak_gb:.2f} GB, {theirs.last_line}")

    def _floor(self, job: Command, timing: Timing) -> str:
        spent = json.loads(run(script("benchmarks/floor.py", *job), self.work / "runs/floor").last_line)
        floor = sum(spent.values()) / allowed_cores()
        parts = ", ".join(f"{kind} {seconds:.3g}" for kind, seconds in spent.items())
        if job[0] == "detect":
            floor, parts = floor + self._start_seconds, f"start {self._start_seconds:.2g}, {parts}"
        return f"{floor:.3g} s ({parts}): {timing.seconds / floor:.2f}x"

    @cached_property
    def _start_seconds(self) -> float:
        return race({"start": DETECTION_START}, self.work / "runs")["start"].seconds

    def _on_composite(self, network: str, jobs: dict[str, tuple[str, ...]]) -> None:
        def about(folder: Path) -> str:
            found = evaluate_camelyon16(folder / "results", self.slide.parent)
            return f"{found['points']:.0f} points, pixel F1 {found['pixel_f1']:.3f}"

        ours = {name: ("detect", f"slide={self.slide}", *job) for name, job in jobs.items()}
        options = "--container", "generic", "--size", 16384, 16384, "--tissue-mm2", 5
        small = composite(self.data, self.work / "small/small.tif", "valid", None, 0, *options)
        self._against(ours, {peer.name: peer.on(self.slide, network, small) for peer in self.peers}, about)

    def _on_real(self, name: str, slide: Path, codec: str) -> None:
        def about(folder: Path) -> str:
            (result,) = saved_results(folder / "results")
            return f"{result.record.tissue_mm2:.0f} mm2, {result.record.grade}"

        small = as_scanned(self.data / VENOUS, self.work / "small", max(SCANNERS_MPP), codec, SMALL)
        theirs = {peer.name: peer.on(slide, "resnet18", small) for peer in self.peers}
        self._against({name: ("detect", f"slide={slide}")}, theirs, about)


def main() -> None:
    rows = "detect", "real", "scanners", "dmc", "train", "cut", "froc", "start"
    parser = parser_for(__doc__)
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument("--peers", nargs="+", choices=REQUIREMENTS, default=list(REQUIREMENTS))
    parser.add_argument("--whole", action="store_true", help="the scanners' files hold all of the real slide")
    options = parser.parse_args()
    os.environ.update(TELEMETRY_OFF, HF_HUB_OFFLINE="1", NO_ALBUMENTATIONS_UPDATE="1")  # for the peers too
    compileall.compile_dir(CHECKOUT / "src", quiet=1)  # as pip does for the peers
    peers = [Peer(name, options.work) for name in options.peers]
    bench = Bench(options.data, options.work, peers, options.whole)
    row("Work", "NodeScout", "Baseline", "Ratio", "Floor (core-seconds)", "Notes")
    row(*["---"] * 6)
    for name in options.rows:
        getattr(bench, name)()


if __name__ == "__main__":
    main()
