"""Compares the samplers on real outlines, set in simulated tissue and scored by a simulated classifier.

    python benchmarks/samplers.py OUTLINES

The outlines of tumor_001 to tumor_110, with 499 lesions, are each set in 150 mm2 of tissue. The simulated DMC
follows the model's label rule, with seeded noise, correlated over 100 um, that gives patch AUC 0.99. The
simulated scout has noise of its own, tile AUC 0.957, and a threshold set on patches. The scout sampler's
settings were chosen on other noise, over three quarters of these outlines.

    Sampler                       Pairs   Found  At 1 FP  FROC (95%)              Pixel F1  Pixel AUC
    scout                         2,280   97.8%  92.2%    0.925 (0.892 to 0.951)  0.607     0.977
    The scout alone               0       96.2%  60.5%    0.639 (0.588 to 0.688)  0.401     0.957
    auto, with no scout           16,444  92.4%  79.0%    0.801 (0.751 to 0.845)  0.395     0.940
    adaptive                      10,576  86.4%  75.4%    0.764 (0.706 to 0.821)  0.427     0.913
    HASHI, with as many points    10,633  83.2%  71.9%    0.724 (0.666 to 0.777)  0.411     0.908
    The grid, with about as many  11,610  92.8%  77.6%    0.790 (0.736 to 0.838)  0.391     0.933
    HASHI, 20 rounds              8,000   80.6%  68.7%    0.692 (0.634 to 0.747)  0.414     0.903
    HASHI, 30 rounds              12,000  84.4%  72.9%    0.737 (0.682 to 0.788)  0.409     0.912
    HASHI, 40 rounds              16,000  85.6%  74.3%    0.750 (0.696 to 0.802)  0.403     0.919
    The grid, at 124 um           10,228  90.8%  75.4%    0.770 (0.714 to 0.823)  0.390     0.931

The paper's ordering holds in part. `adaptive` has a higher pixel F1 and FROC than every HASHI run, though the
intervals overlap. HASHI passes its pixel AUC at 40 rounds, and a plain grid finds more lesions.
"""

import argparse
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from simulation import SimulatedClassifier, simulate_scout, simulate_slide

from nodescout import AdaptiveSampler, GridSampler, HashiSampler, ScoutSampler
from nodescout.core.geometry import Array, sigmoid
from nodescout.core.parallel import allowed_cores
from nodescout.findings.detections import PlainPoints
from nodescout.findings.heatmap import linear_heatmap, scouted_heatmap, to_uint8
from nodescout.metrics.binary import auc
from nodescout.metrics.bootstrap import bootstrap_interval
from nodescout.metrics.froc import RATES, SlideMatch, froc_curve, froc_score, match
from nodescout.metrics.lesion_labels import label_lesions
from nodescout.metrics.pixels import pixel_metrics
from nodescout.sampling.samples import SamplerInput, Samples


@dataclass(frozen=True)
class Outcome:
    points: int
    lesions: SlideMatch
    pixel_f1: float
    pixel_auc: float


def first_rounds(samples: Samples, rounds: int) -> Samples:
    kept = samples.rounds <= rounds
    return Samples(samples.points_px[kept], samples.scores[kept], samples.rounds[kept])


def runs(
    inputs: SamplerInput, scout: Array, score: SimulatedClassifier, seed: int
) -> Iterator[tuple[str, Samples]]:
    yield "scout", ScoutSampler()(replace(inputs, scout=scout), score, seed)
    yield "scout alone", Samples(scout=scout)
    adaptive = AdaptiveSampler()(inputs, score, seed)
    yield "adaptive", adaptive
    # A shorter run of HASHI is the start of a longer one.
    equal_rounds = max(1, round(len(adaptive) / HashiSampler.points_per_round))
    hashi = HashiSampler(max(40, equal_rounds))(inputs, score, seed)
    yield "HASHI, adaptive's points", first_rounds(hashi, equal_rounds)
    equal_stride = round((inputs.tissue.sum() / len(adaptive)) ** 0.5) * inputs.grid.cell_um
    yield "grid, adaptive's points", GridSampler(equal_stride)(inputs, score, seed)
    for rounds in 20, 30, 40:
        yield f"HASHI, {rounds} rounds", first_rounds(hashi, rounds)
    yield "grid, 124 um", GridSampler()(inputs, score, seed)
    yield "auto, with no scout", AdaptiveSampler(cover_tissue=True)(inputs, score, seed)


def measure(options: argparse.Namespace, annotation: Path) -> tuple[dict[str, Outcome], float | None]:
    cv2.setNumThreads(1)
    rng = np.random.default_rng([options.seed, zlib.crc32(annotation.stem.encode())])
    slide = simulate_slide(annotation, options.tissue_mm2, rng)
    score = SimulatedClassifier(slide, options.auc, rng)
    grid, tissue = slide.inputs.grid, slide.inputs.tissue
    lesions, outcomes = label_lesions(slide.outlines, grid.mpp), {}
    scout = simulate_scout(slide, options.scout_auc, options.scout_false_alarms, rng)
    for name, samples in runs(slide.inputs, scout, score, options.seed):
        probabilities = sigmoid(samples.scores.astype(float))
        if samples.scout is None:
            heatmap = linear_heatmap(grid, tissue, samples.points_px, probabilities)
        else:
            heatmap, _ = scouted_heatmap(grid, tissue, samples.scout, samples.points_px, probabilities)
        found = match(lesions, PlainPoints()(heatmap, grid, probabilities, options.seed))
        outcomes[name] = Outcome(len(samples), found, *pixel_metrics(to_uint8(heatmap), slide.tumor, tissue))
    anywhere = grid.centres(*(cells[::50] for cells in np.nonzero(tissue)))
    return outcomes, auc(score.labels[grid.cells(anywhere)], score(anywhere))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("outlines", type=Path, help="a folder of ASAP XML, drawn at 40x")
    parser.add_argument("--tissue-mm2", type=float, default=150)
    parser.add_argument("--auc", type=float, default=0.99, help="the simulated classifier's, on patches")
    parser.add_argument("--scout-auc", type=float, default=0.957, help="the simulated scout's")
    parser.add_argument("--scout-false-alarms", type=float, default=0.02, help="its calibration")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    annotations = sorted(options.outlines.glob("*.xml"))
    if not annotations:
        parser.error(f"{options.outlines} holds no XML files")

    with ProcessPoolExecutor(allowed_cores()) as pool:
        slides, aucs = zip(*pool.map(partial(measure, options), annotations), strict=True)
    lesions = sum(len(slide["adaptive"].lesions.hits) for slide in slides)
    print(f"{len(slides)} slides, {lesions} lesions, patch AUC {np.mean([*filter(None, aucs)]):.4f}\n")
    print("| Sampler | Points | Lesions found | At 1 false positive | FROC (95%) | Pixel F1 | Pixel AUC |")
    print("|---|---|---|---|---|---|---|")
    for name in slides[0]:
        outcomes = [slide[name] for slide in slides]
        matches = [outcome.lesions for outcome in outcomes]
        points, f1, area = (
            np.mean([getattr(each, key) for each in outcomes]) for key in ("points", "pixel_f1", "pixel_auc")
        )
        found = np.mean(np.concatenate([each.hits for each in matches]) > 0.5)
        low, high = bootstrap_interval(matches, froc_score, options.seed) or (np.nan, np.nan)
        at_one = froc_curve(matches).at_rates()[RATES.index(1)]
        froc = f"{froc_score(matches):.3f} ({low:.3f} to {high:.3f})"
        print(f"| {name} | {points:,.0f} | {found:.1%} | {at_one:.1%} | {froc} | {f1:.3f} | {area:.3f} |")


if __name__ == "__main__":
    main()
