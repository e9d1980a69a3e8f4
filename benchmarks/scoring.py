"""Points scored a second, with and without reading: NodeScout's engines and a plain loop, in turn.

    python benchmarks/scoring.py SLIDE WEIGHTS --plain-points 96

The median of three runs with the DMC on 2,000 random points of the composite of tumor_011, on two cores with
AVX-512 and VNNI. The paper's GTX 1080 scored 286 pairs a second.

    Way                                             Pairs a second  Ratio
    OpenSlide reads, torch eager in fp32, batch 32  27
    Reading, and OpenVINO in fp32                   148             5.4x
    Reading, and OpenVINO in int8                   303             11x
    int8 alone, from pixels in memory               496             18x
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openslide
import torch

import nodescout
from nodescout.core.geometry import Pixels, Points, Scores
from nodescout.engines.scoring import score_items, score_points
from nodescout.models.weights import torch_network
from nodescout.slides.tissue.finders import StainedTissue


def plain_loop(path: Path, model: nodescout.Model, mpp: float) -> Callable[[Points], Scores]:
    """OpenSlide reads, and torch eager in fp32 at batch 32. It needs a level for each view."""
    network = torch_network(model)

    def view(slide: openslide.OpenSlide, x: int, y: int, wanted: nodescout.View) -> np.ndarray:
        scale = round(wanted.mpp / mpp)
        level, half = slide.get_best_level_for_downsample(scale * 1.01), wanted.size_px * scale // 2
        return np.asarray(
            slide.read_region((x - half, y - half), level, (wanted.size_px,) * 2).convert("RGB")
        )

    def score(points: Points) -> Scores:
        scores = []
        with openslide.OpenSlide(path) as slide, torch.inference_mode():
            for start in range(0, len(points), 32):
                batch = [
                    [view(slide, x, y, each) for each in model.spec.views]
                    for x, y in points[start : start + 32].tolist()
                ]
                scores.append(network(torch.from_numpy(np.array(batch))).numpy())
        return np.concatenate(scores)

    return score


def ours(path: Path, model: nodescout.Model, precision: str) -> tuple[str, Callable[[Points], Scores]]:
    engine = nodescout.EngineChoice(precision=precision).open(model)

    def score(points: Points) -> Scores:
        with nodescout.open_slide(path) as slide:  # opened anew, so that no tile is cached beforehand
            return score_points(engine, lambda some: slide.read_views(some, model.spec.views, 1), points, "")

    return engine.name, score


def in_memory(pixels: Pixels, model: nodescout.Model) -> tuple[str, Callable[[Points], Scores]]:
    """Scores with no reading: `pixels` holds all the points, in their order."""
    engine = nodescout.EngineChoice().open(model)
    return f"{engine.name}, without reading", lambda _: score_items(engine, pixels, np.stack, "", None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("slide", type=Path)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--points", type=int, default=2000, help="random ones on tissue, as in one round")
    parser.add_argument(
        "--plain-points", type=int, default=256, help="the plain loop scores the first of them"
    )
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    model = nodescout.load_model(options.weights)
    with nodescout.open_slide(options.slide) as slide:
        cells = np.argwhere(StainedTissue()(slide, slide.overview()).mask)
        # Even points, so that both readers start each level on a whole pixel.
        points = slide.grid.centres(*np.random.default_rng(0).choice(cells, options.points).T) // 2 * 2
        pixels = slide.read_views(points, model.spec.views)
    ways = {"plain loop": plain_loop(options.slide, model, slide.mpp)}
    ways |= dict(ours(options.slide, model, precision) for precision in ("fp32", "auto"))
    ways |= dict([in_memory(pixels, model)])

    rates: dict[str, list[float]] = {name: [] for name in ways}
    scores = {}
    for _ in range(options.repeats):
        for name, score in ways.items():
            some = points[: options.plain_points] if name == "plain loop" else points
            start = time.perf_counter()
            scores[name] = score(some)[: options.plain_points]
            rates[name].append(len(some) / (time.perf_counter() - start))
    print("| Way | Points/s, each repeat | Ratio of medians | Median score error |\n|---|---|---|---|")
    for name, each in rates.items():
        ratio = statistics.median(each) / statistics.median(rates["plain loop"])
        difference = np.median(np.abs(scores[name] - scores["plain loop"]))
        print(f"| {name} | {', '.join(f'{rate:.1f}' for rate in each)} | {ratio:.2f} | {difference:.3f} |")


if __name__ == "__main__":
    main()
