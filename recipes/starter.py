"""Trains the starter weights: on PatchCamelyon's tiles, then in rounds on real slides too, with mining.

PCAM holds train.zip and valid.zip, each with normal/ and tumor/ tiles, or the public release's
camelyonpatch_level_2_split_{train,valid}_{x,y}.h5 files, gunzipped. The test split is never opened.
Without --data there are no slides, so only the first round runs, and its model stays in WORK.
With them, the last round's scout is polished in memory. --distil trains from a teacher in place of all that:
it needs a GPU, and downloads DINOv2. Either scout is then given a gate, and a checker,
which downloads MobileNetV3.
Rounds that are finished in WORK are skipped, and a stopped one goes on.

    python recipes/starter.py DATA/pcam WORK --data DATA

That is a round on tiles, five with slides and grafts, then 670,000 examples in memory with four searches for
false alarms, a gate, and last a checker: about four and a half hours on two cores. It replaces the packaged
starter unless you pass --to. The shipped weights came from these steps run one by one, so a rerun will differ
a little. Their scout had no sharpness or mirror augmentation before round 3, the vessels and cautery only in
memory, and no ink, squashing or fading of one dye. None come from --distil, which has only been rehearsed on
a CPU.

They were chosen on the tuning parts in real_slides.py, grafts into one of those, PatchCamelyon's validation
split and a composite of it, the regions at 10x, centres 0 and 1, and the small focus. The reported parts
flatter them a little: a rival scout was dropped, and the gate was trained further, after a look at those.
The checker was chosen before it met them, and only its limit on blurred spots came after. It learnt tears
because of the false alarms by the small focus.
"""

import argparse
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from real_slides import PARTS, TRAIN, ReferenceData
from starter_data import unpack_tiles, write_sources

import nodescout
from nodescout.core.files import fingerprint
from nodescout.models.saved import CHECKPOINT_FILE, MODEL_FILE, PATCH, STARTER_FILE, WEIGHTS, Model
from nodescout.training.gate import with_gate
from nodescout.training.model_configs import ScoutModel

CHECKOUT = Path(__file__).parents[1]
NODESCOUT = Path(sys.executable).with_name("nodescout")
MORE_TILES = "pcam/more_train.zip"
GATE_LEVEL = -0.75  # in log-odds: the highest at which the tuning grafts are called as without a gate


@dataclass(frozen=True)
class Round:
    """A training on tiles and slides, from the weights of the one before."""

    epochs: int
    learning_rate: float
    normal_weight: float
    grafted_share: float
    mined_per_slide: int = 200  # with the weights of the round before. Earlier rounds' examples are kept
    tile_share: float = 0.62  # against the slides' shares in starter_data.py
    overrides: tuple[str, ...] = ()


ROUNDS = (
    Round(epochs=4, learning_rate=0.014, normal_weight=1, grafted_share=0.25, mined_per_slide=0),
    Round(epochs=3, learning_rate=0.014, normal_weight=3, grafted_share=0.25),
    Round(epochs=3, learning_rate=0.014, normal_weight=3, grafted_share=0.25),
    Round(epochs=18, learning_rate=0.014, normal_weight=2, grafted_share=0.4),
    Round(
        epochs=5,
        learning_rate=0.005,
        normal_weight=2,
        grafted_share=0.3,
        tile_share=1.2,
        overrides=("augment.stain=0.35", "augment.tone=0.25"),
    ),
)


def train(run: Path, settings: list[str], overrides: list[str]) -> None:
    if not (run / MODEL_FILE).exists():
        fresh = [*settings, f"out={run}", "wandb.mode=disabled"]
        start = [f"resume={run}"] if (run / CHECKPOINT_FILE).exists() else fresh
        subprocess.run([NODESCOUT, "train", *start, *overrides], check=True)


def train_on_tiles(work: Path, overrides: list[str]) -> Path:
    settings = ["experiment=starter_scout", f"data.root={work / 'tiles'}", f"cache={work / 'cache'}"]
    train(work / "round_0", settings, overrides)
    return work / "round_0"


def train_on_slides(data: ReferenceData, work: Path, overrides: list[str]) -> Path:
    run = train_on_tiles(work, overrides)
    for number, each in enumerate(ROUNDS, start=1):
        sources = write_sources(data, work, each.tile_share)
        settings = ["experiment=starter_scout_slides", f"data.path={sources}", f"cache={work / 'cache'}"]
        settings.append(f"weights={run}")
        run = work / f"round_{number}"
        if each.mined_per_slide and not run.exists():
            mining = f"mining.per_slide={each.mined_per_slide}"
            subprocess.run([NODESCOUT, "mine", *settings, mining, *overrides], check=True)
        settings += [
            f"trainer.max_epochs={each.epochs}",
            f"optimizer.learning_rate={each.learning_rate}",
            f"loss.normal_weight={each.normal_weight}",
            f"loader.grafted_share={each.grafted_share}",
            *each.overrides,
        ]
        train(run, settings, overrides)
    return run


def train_in_memory(weights: Path, data: ReferenceData, *arguments: object) -> Path:
    """Runs the module of recipes.in_memory that the file is named after, unless the file exists."""
    module, work = weights.stem, weights.parent
    if not weights.exists():
        run_module("recipes.training_pictures", work, *data.folders)
        run_module(f"recipes.in_memory.{module}", work / "pictures", weights, *arguments)
    return weights


def scout_of(weights: Path, data: ReferenceData, work: Path) -> Model:
    files = [part.file(data, work / "parts") for part in PARTS if part.use == TRAIN]
    trained_on = {fingerprint(path): path.stem for path in files}
    trained_on |= {fingerprint(path): "tile" for path in sorted((work / "tiles/train").glob("*/*"))}
    spec = ScoutModel(min_tumor_share=0.0, false_alarm_rate=0.02).spec()
    return Model(replace(spec, trained_on=trained_on), {PATCH: {WEIGHTS: weights.read_bytes()}})


def export(run: Path, model: Model, data: ReferenceData, work: Path) -> Path:
    """Exports weights that were trained in memory, as any others are."""
    if not (run / MODEL_FILE).exists():
        trained = run.with_suffix(".nodescout")
        model.save(trained)
        sources = write_sources(data, work, ROUNDS[0].tile_share)
        settings = ["experiment=starter_scout_slides", f"data.path={sources}", f"cache={work / 'cache'}"]
        subprocess.run([NODESCOUT, "export", *settings, f"weights={trained}", f"out={run}"], check=True)
    return run


def finish(weights: Path, data: ReferenceData, work: Path) -> Path:
    """The finished model: the scout, with a gate and a checker that were trained to suit it."""
    scout = scout_of(weights, data, work)
    alone = export(work / "scout_alone", scout, data, work)  # its int8 graph teaches the gate quickly
    gate = train_in_memory(work / "gate.safetensors", data, alone).read_bytes()
    gated = export(work / "gated", with_gate(scout, gate, GATE_LEVEL), data, work)
    # The threshold stays the scout's own. The checker would lower it, as it knows the tuning slides so well.
    return train_in_memory(work / "checker.nodescout", data, gated)


def run_module(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", *map(str, arguments)], cwd=CHECKOUT, check=True)


def save_starter(run: Path, data: ReferenceData | None, target: Path) -> None:
    """It trained on parts, so it is told the whole slides too. Evaluation then sets those apart."""
    model = nodescout.load_model(run)
    slides = sorted({data.file(part.slide) for part in PARTS if part.use == TRAIN}) if data else []
    trained_on = model.spec.trained_on | {fingerprint(path): path.stem for path in slides}
    replace(model, spec=replace(model.spec, starter=True, run={}, trained_on=trained_on)).save(target)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pcam", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("overrides", nargs="*", help="for every round, such as trainer.max_epochs=2")
    parser.add_argument("--data", type=Path, action="append", help="the reference data; once for each folder")
    parser.add_argument("--to", type=Path, help="default: with --data, the package's own copy")
    parser.add_argument("--distil", action="store_true", help="learn from DINOv2, on a GPU")
    options = parser.parse_intermixed_args()
    if options.distil and not options.data:
        parser.error("--distil needs --data.")
    work = options.work.resolve()
    data = ReferenceData([folder.resolve() for folder in options.data]) if options.data else None

    if data:
        for part in PARTS:
            data.file(part.slide)  # refuses a missing slide before any training
    more_tiles = [data.file(MORE_TILES)] if data and data.has(MORE_TILES) else []
    unpack_tiles(options.pcam, "train", work / "tiles", more_tiles)
    unpack_tiles(options.pcam, "valid", work / "tiles", [])
    if data and options.distil:
        run = finish(train_in_memory(work / "distil.safetensors", data), data, work)
    elif data:
        start = train_on_slides(data, work, options.overrides)
        run = finish(train_in_memory(work / "polish.safetensors", data, start), data, work)
    else:
        run = train_on_tiles(work, options.overrides)
    target = (options.to or (STARTER_FILE if data else work / "scout.nodescout")).resolve()
    save_starter(run, data, target)
    if data:
        run_module("benchmarks.accuracy", *data.folders, work / "accuracy", "--weights", target, "--record")
    print(f"Saved {target}")


if __name__ == "__main__":
    main()
