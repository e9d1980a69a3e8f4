"""One round of mining on synthetic slides with a rare benign look-alike, scored on unmined slides.

The control trains on for just as long, without the mined examples.

    python benchmarks/mining.py WORK

One round on 12 slides gave 53 hard examples. These are the grid points that are false alarms on 8 other
slides, at the threshold that finds each share of the tumour's points. It is one seed, and the counts are
small.

    Model                                           80%  90%  95%
    Before mining                                   2    12   24
    Trained on as long, without the mined examples  1    3    8
    Trained on with them                            0    0    0
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
import shapely
from race import nodescout as command
from race import row

import nodescout
from nodescout.annotations.truth import read_truth

SETTINGS = (
    *("data=demo", "data.look_alikes=2", "data.valid=2", "data.test=8", "wandb.mode=disabled", "int8=false"),
    *("model.mpps=[0.972,0.486]", "model.size_px=128", "sampler=grid", "sampler.stride_um=62"),
)
MARGIN_UM = 100  # points this near an outline, on its outside, are neither tumour nor false alarms
SENSITIVITIES = 0.8, 0.9, 0.95


def false_alarms(run: Path, slides: list[Path]) -> list[int]:
    model, settings = nodescout.load_model(run), nodescout.DetectionSettings(nodescout.GridSampler(62))
    tumor, normal = [], []
    for path in slides:
        with nodescout.open_slide(path) as slide:
            samples = nodescout.detect(slide, model, settings=settings).samples
        truth = path.with_suffix(".xml")
        outlines = read_truth(truth) if truth.exists() else shapely.MultiPolygon()
        tumor.append(samples.scores[shapely.contains_xy(outlines, samples.points_px)])
        normal.append(
            samples.scores[~shapely.contains_xy(outlines.buffer(MARGIN_UM / slide.mpp), samples.points_px)]
        )
    return [
        int((np.hstack(normal) >= np.quantile(np.hstack(tumor), 1 - each)).sum()) for each in SENSITIVITIES
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path, help="an empty folder")
    work = parser.parse_args().work
    work.mkdir(parents=True, exist_ok=True)
    for step in (
        ("train", "out=first"),
        ("mine", "weights=first"),
        ("train", "weights=first", "out=mined"),
        ("train", "weights=first", "out=control", "loader.mined_share=0"),
    ):
        subprocess.run(command(*step, *SETTINGS), cwd=work, check=True)
    row("Model", *(f"False alarms at {each:.0%}" for each in SENSITIVITIES))
    for name in "first", "control", "mined":
        row(name, *false_alarms(work / name, sorted(work.glob("demo/slides/test/*.tif"))))


if __name__ == "__main__":
    main()
