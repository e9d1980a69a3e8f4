"""Whether teaching removes false alarms without losing tumour, and whether fine-tuning forgets.

Run it from the checkout, as `python -m benchmarks.teaching`. Each benign part is cut in two. The first half
gets a simulated review, which rejects every lesion and signs off. train.py then learns from it with its
defaults, and the other half is measured. Choose anything on `--use tune` alone.

The starter calls few false lesions there, so peaks are also counted at the lower threshold that gives it 20.
Sensitivity is on 180 grafts of 60 to 200 um, in a benign node and in the other half. The settings were chosen
on tuning data, but earlier ones had been measured on these parts.

    Before -> after                False peaks  In a node      In the other half  Test tile AUC
    Spleen, 2 lesions rejected     0 -> 0       72.2 -> 70.6%  47.8 -> 48.9%      0.9561 -> 0.9538
    At the lower threshold         20 -> 3      86.1 -> 83.9%  73.3 -> 70.0%
    Fat necrosis, none to reject   0 -> 1       72.2 -> 73.9%  61.1 -> 63.9%      0.9561 -> 0.9542
    At the lower threshold         20 -> 21     88.9 -> 88.9%  78.9 -> 81.7%
    Two epochs on the demo slides                                                 0.9561 -> 0.9566

The rows at the lower threshold have no gate. Teaching on the spleen takes under a minute on two AVX2 cores.
"""

import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.grafted_slides import Graft, Host, read_donors
from benchmarks.options import parser_for_parts
from benchmarks.race import row, run, script
from nodescout import DetectionSettings, Model, TileFolder, detect, evaluate_patches, load_model, open_slide
from nodescout.core.geometry import Array, Grid
from nodescout.data.grafts import mean_density
from nodescout.results.review_file import Judged, Signed, append_event, to_outline
from nodescout.results.saved_result import saved_results
from nodescout.sampling.scout_map import STEP_UM, smoothed, steps_of
from nodescout.training.calibration import SMOOTHING_UM, peak_scores
from recipes.real_slides import PARTS, REPORT, TUNE, Part, ReferenceData

BENIGN_PARTS = {
    TUNE: {"spleen": "spleen_lower_left", "fat": "fat_necrosis_upper_middle"},
    REPORT: {"spleen": "spleen_right_half", "fat": "fat_necrosis_right_half"},
}
ROWS = "spleen", "fat", "demo"
# A calibrated scout calls too few false lesions on half a slide to count a change. So peaks are also
# counted above a lower threshold: the one that gives the starting weights this many.
FALSE_PEAKS = 20
GRAFT_PITCH_UM, GRAFTED_SIDE_UM = 300, 5000
QUIETLY = "wandb.mode=disabled", "out=run"


class TaughtTissue(Host):
    """Tumour in the tissue that was taught as benign shows whether the model learnt to ignore its stain."""

    def __init__(self, data: ReferenceData, part: Part, folder: Path) -> None:
        pixels, self.mpp = part.read(data)
        side = round(GRAFTED_SIDE_UM / self.mpp)
        top, left = (max(0, length - side) // 2 for length in pixels.shape[:2])
        self.pixels = pixels[top : top + side, left : left + side].copy()
        self.folder, self.rng = folder, np.random.default_rng(0)

    def _sites(self, pitch_um: float) -> list[tuple[int, int]]:
        """The darker half of a closer lattice, which leaves out fat and glass."""
        pitch, reach = round(GRAFT_PITCH_UM / self.mpp), round(120 / self.mpp)
        height, width = self.pixels.shape[:2]
        densities = {
            (x, y): mean_density(self.pixels[y - reach : y + reach, x - reach : x + reach]).mean()
            for y in range(reach, height - reach, pitch)
            for x in range(reach, width - reach, pitch)
        }
        median = np.median(list(densities.values()))
        return [site for site, density in densities.items() if density >= median]


def scout_map(slide: Path, model: Model, gate: bool) -> tuple[Array, Grid]:
    """Smoothed log-odds, with the model's threshold at 0."""
    with open_slide(slide) as opened:
        result = detect(opened, model, settings=DetectionSettings(gate=gate))
        return smoothed(result.samples.scout, SMOOTHING_UM), opened.grid


def graft_scores(grafts: Sequence[Graft], model: Model, gate: bool) -> Array:
    """The highest score on each graft."""
    maps = {slide: scout_map(slide, model, gate) for slide in {graft.slide for graft in grafts}}
    scores = []
    for graft in grafts:
        field, grid = maps[graft.slide]
        (down,), (across,) = steps_of(grid, np.array([[graft.x_px, graft.y_px]]))
        reach = round(graft.diameter_um / 2 / STEP_UM)
        window = field[down - reach : down + reach + 1, across - reach : across + reach + 1]
        scores.append(np.nan_to_num(window, nan=-np.inf).max())
    return np.array(scores)


def halves(part: Part) -> tuple[Part, Part]:
    """Cut across its longer side."""
    left, top, right, bottom = part.edges_px
    x, y = (left + right) // 2, (top + bottom) // 2
    if right - left > bottom - top:
        first, second = (left, top, x, bottom), (x, top, right, bottom)
    else:
        first, second = (left, top, right, y), (left, y, right, bottom)
    return replace(part, name=f"{part.name}_1", edges_px=first), replace(
        part, name=f"{part.name}_2", edges_px=second
    )


def simulate_review(slide: Path, model: Model, out: Path) -> int:
    """Detects, rejects every lesion and signs the slide off as negative. Returns the number rejected."""
    shutil.rmtree(out, ignore_errors=True)
    with open_slide(slide) as opened:
        result = detect(opened, model, out)
    (saved,) = saved_results(out)
    about = {"reviewer": "simulated", "time": "2000-01-01T00:00:00+00:00"}
    about["fingerprint"] = result.record.fingerprint
    for number, lesion in enumerate(result.lesions):
        rejection = Judged(id=str(number), verdict="rejected", outline=to_outline(lesion.outline), **about)
        append_event(saved.folder, rejection)
    append_event(saved.folder, Signed(id="end", grade="negative", largest_mm=None, undecided=[], **about))
    return len(result.lesions)


@dataclass
class Measurement:
    data: ReferenceData
    work: Path
    use: str
    start: Model
    overrides: list[str]

    def __post_init__(self) -> None:
        tiles = self.work / "tiles"
        with zipfile.ZipFile(
            self.data.file(f"pcam/{'valid' if self.use == TUNE else 'test'}.zip")
        ) as archive:
            archive.extractall(tiles)
        self.tiles = TileFolder(tiles, 0.972, valid_share=0)
        self.start_auc = evaluate_patches(self.tiles, self.start)["auc"]

    def train(self, name: str, *options: str) -> Model:
        """Prints the time of the whole command, with nothing cached, and the change of AUC."""
        command = script("train.py", "model=scout", f"weights={self.start.path}", *options, *QUIETLY)
        timing = run([*command, *self.overrides], self.work / name)
        model = load_model(self.work / name / "run")
        auc = evaluate_patches(self.tiles, model)["auc"]
        row(f"{name}: train.py", f"{timing.seconds:.0f} s")
        row(f"{name}: AUC on real tiles", f"{self.start_auc:.4f} -> {auc:.4f}", "aim: within 0.005")
        return model

    def grafts(self, host: Host) -> list[Graft]:
        regions = sorted(self.data.file("regions_10x").glob("*.jpg"))[self.use == REPORT :: 2]
        return host.single_grafts("tumour", read_donors(regions, 0.972, host.mpp), is_tumor=True)

    def teach(self, name: str) -> None:
        part = next(part for part in PARTS if part.name == BENIGN_PARTS[self.use][name])
        reviewed, other = halves(part)
        results = self.work / f"{name}_reviews"
        rejected = simulate_review(reviewed.file(self.data, self.work / "parts"), self.start, results)
        row(f"{name}: simulated review", f"{rejected} lesions rejected, and signed off")
        models = self.start, self.train(name, "data=reviews", f"data.results={results}")

        slide = other.file(self.data, self.work / "parts")
        hosts = {
            "a benign node": Host(self.data, self.use, self.work / "grafted_node"),
            "the other half": TaughtTissue(self.data, other, self.work / f"grafted_{name}"),
        }
        grafts = {host_name: self.grafts(host) for host_name, host in hosts.items()}
        for is_default in True, False:  # a lower threshold would lower the gate's level too
            peaks = [peak_scores(scout_map(slide, model, gate=is_default)[0]) for model in models]
            level = 0.0 if is_default else float(np.sort(peaks[0])[-FALSE_PEAKS - 1])
            title = "its threshold" if is_default else f"log-odds {level:.1f}, with no gate"
            counts = [str(np.count_nonzero(each > level)) for each in peaks]
            row(f"{name}, at {title}: false peaks", " -> ".join(counts), "aim: half")
            for host, some in grafts.items():
                shares = [f"{np.mean(graft_scores(some, model, is_default) > level):.1%}" for model in models]
                row(f"    {len(some)} grafts in {host}", " -> ".join(shares), "aim: within 3 points")


def main() -> None:
    parser = parser_for_parts(__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="for train.py")
    options = parser.parse_args()
    start = load_model(options.weights.resolve()) if options.weights else load_model()
    work = options.work.resolve() / options.use
    measurement = Measurement(ReferenceData(options.data), work, options.use, start, options.set)
    for name in options.rows:
        if name == "demo":
            measurement.train(name, "trainer.max_epochs=2", f"data.root={work / 'demo_slides'}")
        else:
            measurement.teach(name)


if __name__ == "__main__":
    main()
