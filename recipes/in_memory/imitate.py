"""Trains a network on one core to give a scout's answers, and saves its weights.

`gate` trains a new gate. `steady` trains a copy of the scout to answer under thin ink, or with a faded dye,
as the scout does on the clean tissue. A scout labels any picture, so both learn from large squares. An answer
then costs a fifteenth of what it would in a view of its own.
"""

import argparse
import logging
from collections import deque
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import safetensors.torch
import torch
from torch import nn

from nodescout.core.geometry import Array, Pixels
from nodescout.data.augment import Augmentation
from nodescout.data.dense_labels import TUMOR, UNKNOWN
from nodescout.engines.engine import Engine, EngineChoice
from nodescout.models.gate_network import GateNetwork
from nodescout.models.saved import load_model
from nodescout.training.optimizers import OptimizerConfig
from nodescout.training.rehearsal import scout_network
from recipes.in_memory.examples import AUGMENTATION
from recipes.in_memory.learning import SCOUT_OPTIMIZER, Learner
from recipes.in_memory.squares import SQUARE_PX, SQUARE_STEPS, Squares
from recipes.in_memory.tissue import TrainingTissue, read_tissue

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lesson:
    steps: int
    batch_size: int
    new_per_step: int  # squares. The rest of a batch are repeats
    kept: int  # of the latest squares, to repeat
    optimizer: OptimizerConfig
    for_both: Augmentation
    for_learner: Augmentation  # after the scout has answered
    errs_high: bool = False  # whether to miss what the scout suspects is worse than the reverse


LESSONS = {
    "gate": Lesson(20_000, 12, 3, 12_000, SCOUT_OPTIMIZER, AUGMENTATION, Augmentation(), errs_high=True),
    "steady": Lesson(
        steps=2000,
        batch_size=8,
        new_per_step=8,
        kept=8,
        optimizer=OptimizerConfig("muon", learning_rate=0.001),
        for_both=replace(AUGMENTATION, ink=0, fade=0),
        for_learner=Augmentation(ink=0.5, fade=0.15),
    ),
}


def imitate(network: nn.Module, scout: Engine, tissue: TrainingTissue, lesson: Lesson) -> None:
    rng, learner = np.random.default_rng(0), Learner(network, lesson.optimizer.build([*network.parameters()]))
    squares = iter(Squares(tissue, rng, lesson.for_both))
    recent: deque[tuple[Pixels, Array]] = deque(maxlen=lesson.kept)
    for step in range(lesson.steps):
        for square in islice(squares, lesson.new_per_step):
            answers = scout(square[None, None]).reshape(SQUARE_STEPS, SQUARE_STEPS)
            recent.append((lesson.for_learner([square], rng)[0], answers))
        numbers = rng.choice(len(recent), min(len(recent), lesson.batch_size), replace=False)
        columns = zip(*(recent[number] for number in numbers), strict=True)
        # Turning the tissue turns a scout's map, so each square is four examples.
        pixels, taught = (torch.from_numpy(np.rot90(np.stack(each), step, (1, 2)).copy()) for each in columns)
        labels = torch.where((taught > 0) & lesson.errs_high, TUMOR, UNKNOWN)
        learner.learn((step + 0.5) / lesson.steps, pixels[:, None], labels.flatten(), taught.flatten())
        if step % (lesson.steps // 20) == 0:
            log.info("Step %d of %d", step, lesson.steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path)
    parser.add_argument("weights", type=Path, help="the .safetensors file to write")
    parser.add_argument("scout", type=Path, help="an exported scout, or its run")
    parser.add_argument("lesson", choices=LESSONS)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(0)

    scout = load_model(options.scout)
    # The copy keeps its batch-norm statistics: a few squares would give erratic ones.
    network = GateNetwork(scout.spec) if options.lesson == "gate" else scout_network(scout)
    engine = EngineChoice("openvino").open(scout, tile_px=SQUARE_PX)
    imitate(network, engine, read_tissue(options.pictures), LESSONS[options.lesson])
    safetensors.torch.save_file(network.state_dict(), options.weights)


if __name__ == "__main__":
    main()
