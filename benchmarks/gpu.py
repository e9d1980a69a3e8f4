"""The four checks of the CUDA path: equal scores, DMC pairs a second, a whole slide, and a fed loader."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from composite_dmc import WEIGHTS
from composites import parser_for, yardstick
from hydra.utils import instantiate
from omegaconf import OmegaConf
from pytorch_lightning import Callback, Trainer
from race import row

import nodescout
from nodescout.cli.main import CONF
from nodescout.core.tables import write_table
from nodescout.data.cutting import Cutting
from nodescout.data.datamodule import Loader, ShardDataModule
from nodescout.data.patch_samples import PatchDecoder
from nodescout.data.points import PointRule
from nodescout.data.prepare import prepare
from nodescout.detection.detector import Detector
from nodescout.engines.dense import DenseScanner
from nodescout.engines.scoring import score_items
from nodescout.reports.slide_reports import slide_reports
from nodescout.results.writing import write_result
from nodescout.slides.tissue.finders import StainedTissue
from nodescout.training.fitting import Fitting
from nodescout.training.modules import Loss
from nodescout.training.patch_run import starting_point

ON_GPU, ON_CPU = nodescout.EngineChoice("torch"), nodescout.EngineChoice("openvino", "fp32")


def seconds(work: Callable[[], object], runs: int) -> float:
    """The median time, after one run to warm up."""
    times = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


class Steps(Callback):
    """When each step began and ended. Between steps, the GPU waits for the loader."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def mark(self, *_: object, **__: object) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())

    on_train_batch_start = on_train_batch_end = mark


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument(
        "--rehearse", type=Path, metavar="SLIDE", help="a brief run on a CPU, of an annotated slide"
    )
    options = parser.parse_args()
    if not (options.rehearse or torch.cuda.is_available()):
        sys.exit("There is no CUDA device.")
    path = options.rehearse or yardstick(options.data, options.work)
    pairs, repeats, steps = (16, 1, 4) if options.rehearse else (512, 20, 200)
    dmc, scout, checks = nodescout.load_model(WEIGHTS), nodescout.load_model(), []

    def check(name: str, figure: str, holds: bool) -> None:
        row(name, figure, "met" if holds else "MISSED")
        checks.append(holds)

    with nodescout.open_slide(path) as slide:
        tissue = StainedTissue()(slide, slide.overview()).mask
        cells = np.random.default_rng(0).choice(np.argwhere(tissue), pairs)
        pixels = slide.read_views(slide.grid.centres(*cells.T), dmc.spec.views)
        maps = [DenseScanner(scout, engine)(slide, tissue) for engine in (ON_GPU, ON_CPU)]
    engine = ON_GPU.open(dmc)
    scores = [score_items(each, pixels, np.stack, "", None) for each in (engine, ON_CPU.open(dmc))]
    for name, gap in ("DMC", scores[0] - scores[1]), ("Scout", maps[0] - maps[1]):
        worst = np.nanmax(np.abs(gap))
        check(f"{name}: {engine.name} against the CPU", f"at most {worst:.3f} log-odds apart", worst < 0.1)

    batches = partial(score_items, engine, list(pixels) * repeats, np.stack, "", None)
    rate = pairs * repeats / seconds(batches, 3)
    check("DMC scoring, from pixels in memory", f"{rate:,.0f} pairs/s", rate >= 10_000)

    detector = Detector(scout, nodescout.DetectionSettings(engine=ON_GPU))

    def whole_slide() -> None:
        with nodescout.open_slide(path) as slide:
            result = detector(slide)
            write_result(options.work / "gpu/result", result, slide_reports(result, slide))

    taken = seconds(whole_slide, 3)
    check("A slide, all outputs, once loaded", f"{taken:.1f} s", taken <= 3)

    table, slide_path = options.work / "gpu/slides.csv", path.resolve()
    write_table(
        table, ("slide", "annotation", "split"), [(slide_path, slide_path.with_suffix(".xml"), "train")]
    )
    cutting = Cutting.of(dmc.spec, PointRule(max_per_kind=2 * pairs), StainedTissue())
    shards = prepare(nodescout.SlideList(table), cutting, options.work / "gpu/cache")
    fitting, timer = Fitting(Loss(0.001), trainer={"max_epochs": 1, "limit_val_batches": 0}), Steps()
    decode = PatchDecoder(instantiate(OmegaConf.load(CONF / "augment/default.yaml")))
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    trainer = Trainer(**fitting.trainer_options(), **quiet, callbacks=[timer])
    module = starting_point(dmc.spec, fitting, None)
    trainer.fit(module, datamodule=ShardDataModule(shards, decode, Loader(32, 32 * steps), 0))
    spans = np.diff(timer.times[2 * (steps // 4) :])  # the first steps start the workers
    waiting, rate = spans[1::2].sum() / spans.sum(), 32 * len(spans[::2]) / spans.sum()
    check(
        f"Training in {trainer.precision}", f"{rate:,.0f} pairs/s, {waiting:.0%} between steps", waiting < 0.2
    )
    sys.exit(not (options.rehearse or all(checks)))


if __name__ == "__main__":
    main()
