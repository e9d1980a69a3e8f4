"""Trains a gate on one core to give a scout's answers, and saves its weights.

The scout labels any picture, so the gate learns from large squares with many answers each. An answer then
costs a fifteenth of what it would in a view of its own.
"""

import logging
from collections import deque
from itertools import islice
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from nodescout.core.geometry import Array, Pixels
from nodescout.data.dense_labels import TUMOR, UNKNOWN
from nodescout.engines.engine import Engine, EngineChoice
from nodescout.models.gate_network import GateNetwork
from nodescout.models.saved import load_model
from recipes.in_memory.command import parser_for, set_up
from recipes.in_memory.learning import Learner
from recipes.in_memory.squares import SQUARE_PX, SQUARE_STEPS, Squares
from recipes.in_memory.tissue import TrainingTissue, read_tissue

log = logging.getLogger(__name__)

BATCH_SIZE, STEPS = 12, 22_000
NEW_PER_STEP, KEPT_SQUARES = 3, 12_000  # a square costs more to make than to learn from, so most are repeats


def train_gate(gate: GateNetwork, scout: Engine, tissue: TrainingTissue, steps: int) -> None:
    rng, learner = np.random.default_rng(0), Learner.of_scout(gate)
    squares = iter(Squares(tissue, rng))
    recent: deque[tuple[Pixels, Array]] = deque(maxlen=KEPT_SQUARES)
    for step in range(steps):
        for square in islice(squares, NEW_PER_STEP):
            recent.append((square, scout(square[None, None]).reshape(SQUARE_STEPS, SQUARE_STEPS)))
        numbers = rng.choice(len(recent), min(len(recent), BATCH_SIZE), replace=False)
        columns = zip(*(recent[number] for number in numbers), strict=True)
        # Turning the tissue turns a scout's map, so each square is four examples.
        pixels, taught = (torch.from_numpy(np.rot90(np.stack(each), step, (1, 2)).copy()) for each in columns)
        labels = torch.where(
            taught > 0, TUMOR, UNKNOWN
        )  # to miss what the scout suspects is the worse mistake
        learner.learn((step + 0.5) / steps, pixels[:, None], labels.flatten(), taught.flatten())
        if step % 1000 == 0:
            log.info("Step %d of %d", step, steps)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("scout", type=Path, help="an exported scout, or its run")
    options = parser.parse_args()
    set_up()

    scout, tissue = load_model(options.scout), read_tissue(options.pictures)
    gate = GateNetwork(scout.spec)
    train_gate(gate, EngineChoice("openvino").open(scout, tile_px=SQUARE_PX), tissue, STEPS)
    safetensors.torch.save_file(gate.state_dict(), options.weights)


if __name__ == "__main__":
    main()
