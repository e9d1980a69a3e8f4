"""The effect of the slide filter and of the second opinion, on composites that nothing was fitted on.

    python benchmarks/slide_filter.py DATA WORK

Each stage is fitted to composite_dmc.py's DMC on seven slides of about 8 mm2, and scored on six others. All
are made of validation tiles. `sampler=adaptive` takes 400 points a round, to suit their size. The scout was
an earlier starter.

                                    Pixel F1  Pixel AUC  FROC
    sampler=adaptive                0.454     0.956      0.733
    With the slide filter           0.494     0.958      0.817
    A scout alone                   0.461     0.965      0.450
    With the fitted second opinion  0.531     0.969      0.500
    With the plain mean             0.541     0.968      0.517

Six slides are few, and neither stage is measured on real slides. The filter raised F1 on four, and lowered it
on two with under 0.1 mm2 of tumour. Composites flatter it, since their tiles err independently. The paper's
filter gained about 2 points: it cannot single out a point's own score, learns mostly from the largest
tumours, and is averaged with an uncalibrated probability.

The second opinion raised F1 on all six. The plain mean does harm where the two models' scales differ. This
DMC's best threshold is 0.11, so it cuts holes in a large tumour: on one fitting slide, F1 falls from 0.61 to
0.51, where the fitted rule, with a weight of 0.25, gives 0.57.
"""

from pathlib import Path

from composite_dmc import WEIGHTS
from composites import composite, parser_for
from race import row, run, script

from nodescout import evaluate_camelyon16
from nodescout.core.tables import write_table

BENIGN = 201
FIT, TEST = (48, 49, 50, 52, 56, 62, BENIGN), (63, 65, 66, 70, 73, 75)
ADAPTIVE = "sampler=adaptive", "sampler.points_per_round=400"  # in proportion to these small slides
GUIDED = ("scout=starter",)
QUICK_FIT, QUICK_TEST = (48, 49, BENIGN), (63,)
QUICK_ADAPTIVE = "sampler=adaptive", "sampler.points_per_round=50", "sampler.max_rounds=2"
QUICK_GUIDED = "scout=starter", "sampler.budget=100"


def slides(data: Path, folder: Path, numbers: tuple[int, ...], tissue_mm2: float) -> list[Path]:
    options = "--tissue-mm2", tissue_mm2
    return [
        composite(data, folder / f"slide_{n}.tif", "valid", None if n == BENIGN else n, n, *options)
        for n in numbers
    ]


def train(work: Path, stage: str, *options: str) -> str:
    """Fits a stage, and returns the option that names the new model."""
    data = "data=csv", f"data.path={work / 'fit.csv'}", f"cache={work / 'cache'}", "wandb.mode=disabled"
    run(script("train.py", f"model={stage}", f"weights={WEIGHTS}", *data, *options, "out=."), work / stage)
    return f"weights={work / stage}"


def detect(work: Path, name: str, *options: str) -> str:
    """Prints the test slides' figures, and returns the option that reuses their scores."""
    run(script("detect.py", f"slide={work / 'test'}/*.tif", *options, "out=."), work / name)
    found = evaluate_camelyon16(work / name, work / "test")
    row(name, *(f"{key} {found[key]:.3f}" for key in ("pixel_f1", "pixel_auc", "froc", "points")))
    return f"results={work / name}"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--quick", action="store_true", help="four tiny slides, only to see that it runs")
    options = parser.parse_args()
    work, dmc = options.work / ("quick_stages" if options.quick else "stages"), f"weights={WEIGHTS}"
    fit, test, tissue_mm2 = (QUICK_FIT, QUICK_TEST, 2) if options.quick else (FIT, TEST, 8)
    adaptive, guided = (QUICK_ADAPTIVE, QUICK_GUIDED) if options.quick else (ADAPTIVE, GUIDED)
    slides(options.data, work / "test", test, tissue_mm2)
    fitting = slides(options.data, work / "fit", fit, tissue_mm2)
    outlines = {slide: slide.with_suffix(".xml") for slide in fitting}
    rows = [
        (slide, xml, "tumor") if xml.exists() else (slide, "", "normal") for slide, xml in outlines.items()
    ]
    write_table(work / "fit.csv", ("slide", "annotation", "label"), rows)

    scores = detect(work, "unfiltered", dmc, *adaptive)
    detect(work, "filtered", train(work, "slide_filter", *adaptive), *adaptive, scores)

    scores = detect(work, "scout_alone", dmc, *guided)
    detect(work, "fitted_opinion", train(work, "second_opinion", *guided), *guided, scores)
    detect(work, "plain_mean", dmc, *guided, scores, "force_stages=true")


if __name__ == "__main__":
    main()
