"""Trains a scout further on one core, with fresh searches for its false alarms, and saves its weights."""

import logging
from itertools import islice
from pathlib import Path

import safetensors.torch
from torch import nn

from nodescout.models.saved import load_model
from nodescout.training.optimizers import OptimizerConfig
from nodescout.training.rehearsal import scout_network
from recipes.in_memory.command import parser_for, set_up
from recipes.in_memory.examples import Examples, batches
from recipes.in_memory.learning import Learner, Training
from recipes.in_memory.tissue import read_tiles, read_tissue

log = logging.getLogger(__name__)

OPTIMIZER = OptimizerConfig("muon", learning_rate=0.006, weight_decay=0.03)
BATCH_SIZE, STEPS, SEARCHES = 64, 10_400, 4


def polish(scout: nn.Module, training: Training, steps: int, searches: int) -> None:
    learner = Learner(scout, OPTIMIZER.build(list(scout.parameters())))
    examples = Examples(training.tissue, training.batch_size, with_unlabelled=False)
    for step, batch in enumerate(islice(batches(examples, training.workers, training.device), steps)):
        if step % (steps // searches) == 0:
            training.miner(scout.eval())
            log.info("Step %d of %d. Validation AUC: %.4f", step, steps, training.valid_auc(scout))
        learner.learn((step + 0.5) / steps, *batch)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("start", type=Path, help="the model or run to start from")
    options = parser.parse_args()
    set_up()

    tissue = read_tissue(options.pictures, searches_kept=2)
    training = Training(tissue, *read_tiles([options.pictures / "valid.zip"]), "cpu", 0, BATCH_SIZE)
    scout = scout_network(load_model(options.start))
    polish(scout, training, STEPS, SEARCHES)
    safetensors.torch.save_file(scout.state_dict(), options.weights)


if __name__ == "__main__":
    main()
