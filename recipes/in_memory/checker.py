"""Trains a checker on two cores, on the examples that a scout finds hard, and saves the scout with it.

It starts from MobileNetV3 (Howard et al. 2019; Apache 2.0), which it downloads. What that learnt on ImageNet
makes its mistakes unlike a scout's. The processes update one copy of the weights (Niu et al. 2011).
"""

import logging
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from pathlib import Path

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import update_bn

from nodescout.data.dense_labels import TUMOR
from nodescout.engines.checked import CheckerRule
from nodescout.models.backbones.source import BackboneSource
from nodescout.models.saved import load_model
from nodescout.training.checker import with_checker
from nodescout.training.rehearsal import scout_network
from recipes.in_memory.command import parser_for, set_up
from recipes.in_memory.examples import Examples, batches
from recipes.in_memory.learning import Learner
from recipes.in_memory.mining import Miner
from recipes.in_memory.teacher import MEAN, SD
from recipes.in_memory.tissue import read_tissue

log = logging.getLogger(__name__)

BACKBONE = "mobilenetv3_large_100.ra_in1k"
RIM_PX, ENLARGED_PX = 8, 128  # it sees the central 80 px, and learns faster when they are enlarged
BATCH_SIZE, STEPS, PROCESSES = 32, 10_000, 2
LEARNING_RATE, WEIGHT_DECAY = 8e-4, 0.05
TORN_SHARE = 0.1
KEPT_CHANGE, NORM_BATCHES = 0.6, 20
# The chance that an example is kept, by the scout's log-odds. Tumour that it scores very low is often stroma.
KEPT_NORMAL = (-3.0, -1.0), (0.2, 1.0)
KEPT_TUMOR = (-3.0, -1.5, 4.0, 7.0), (0.2, 1.0, 1.0, 0.4)
RULE = CheckerRule(suspicious=0.4, sure=3.5, neutral=2.0, weight=1.5, max_change=1.75)


class CheckerNetwork(nn.Module):
    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        with BackboneSource(BACKBONE).explaining_errors():
            whole = timm.create_model(BACKBONE, pretrained=pretrained)
        self.trunk = nn.Sequential(whole.conv_stem, whole.bn1, whole.blocks)
        self.head = nn.Linear(whole.num_features, 1)
        nn.init.zeros_(self.head.weight)

    def forward(self, pixels: Tensor) -> Tensor:
        """A scout's views, uint8 (batch, 1, 96, 96, 3), to log-odds."""
        middle = pixels[:, 0, RIM_PX:-RIM_PX, RIM_PX:-RIM_PX].permute(0, 3, 1, 2).float()
        enlarged = functional.interpolate((middle - MEAN) / SD, ENLARGED_PX, mode="bilinear")
        return self.head(self.trunk(enlarged).mean((2, 3)))[:, 0]


def hard_batches(examples: Examples, scout: nn.Module) -> Iterator[tuple[Tensor, Tensor]]:
    """Full batches, with few of the examples that the scout settles by itself."""
    kept: list[tuple[Tensor, Tensor]] = []
    for pixels, labels in batches(examples, 0, "cpu"):
        with torch.no_grad():
            scores = scout(pixels).flatten().numpy()
        chances = np.where(labels == TUMOR, np.interp(scores, *KEPT_TUMOR), np.interp(scores, *KEPT_NORMAL))
        chosen = torch.rand(len(labels)) < torch.from_numpy(chances)
        kept += zip(pixels[chosen], labels[chosen], strict=True)
        if len(kept) >= examples.batch_size:
            batch, kept = kept[: examples.batch_size], kept[examples.batch_size :]
            yield torch.stack([view for view, _ in batch]), torch.stack([label for _, label in batch])


def train_checker(
    seed: int, checker: nn.Module, scout: nn.Module, examples: Examples, steps: int, steps_taken: Tensor
) -> None:
    """One process's share of the steps. `steps_taken` counts those of all."""
    torch.manual_seed(seed)
    optimizer = torch.optim.AdamW(checker.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    learner = Learner(checker, [optimizer])
    for batch in hard_batches(examples, scout):
        if (step := int(steps_taken.add_(1))) > steps:
            return
        learner.learn((step - 0.5) / steps, *batch)
        if step % 1000 == 0:
            log.info("Step %d of %d", step, steps)


@torch.no_grad()
def pull_back(checker: CheckerNetwork, start: CheckerNetwork, examples: Examples) -> None:
    """Undoes part of the trunk's training, which helps on unfamiliar slides (Wortsman et al. 2022)."""
    for trained, first in zip(checker.trunk.parameters(), start.trunk.parameters(), strict=True):
        trained.lerp_(first, 1 - KEPT_CHANGE)
    update_bn(islice(batches(examples, 0, "cpu"), NORM_BATCHES), checker)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("scout", type=Path, help="an exported scout, or its run")
    options = parser.parse_args()
    set_up()

    start = CheckerNetwork(pretrained=True)
    model, tissue = load_model(options.scout), read_tissue(options.pictures, searches_kept=1)
    scout = scout_network(model)
    Miner(tissue, "cpu")(scout)
    checker = deepcopy(start).to(memory_format=torch.channels_last).share_memory()
    examples = Examples(tissue, BATCH_SIZE, with_unlabelled=False, torn_share=TORN_SHARE)
    arguments = checker, scout, examples, STEPS, torch.tensor(0).share_memory_()
    torch.multiprocessing.start_processes(train_checker, arguments, PROCESSES, start_method="fork")
    pull_back(checker, start, examples)
    with_checker(model, checker, RULE).save(options.weights)


if __name__ == "__main__":
    main()
