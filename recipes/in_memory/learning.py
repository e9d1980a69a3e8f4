"""Training steps, and the two phases of distillation: from the labels, and then from the teacher too."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.optim import Optimizer

from nodescout.core.geometry import Array, Pixels
from nodescout.data.dense_labels import NORMAL, TUMOR, UNKNOWN
from nodescout.metrics.binary import auc
from nodescout.training.optimizers import FALL, RISE, OptimizerConfig
from recipes.in_memory.examples import Examples, batches
from recipes.in_memory.mining import Miner, restained
from recipes.in_memory.teacher import Teacher
from recipes.in_memory.tissue import TrainingTissue

log = logging.getLogger(__name__)

SCOUT_OPTIMIZER = OptimizerConfig("muon", learning_rate=0.012, weight_decay=0.03)
TEMPERATURE, LABEL_WEIGHT = 2.0, 1.0
SURELY_NORMAL = -2.0  # in log-odds
MAX_GRADIENT_NORM = 2.0


class Learner:
    """A network, and optimisers whose rates rise briefly, stay, and then fall to 0."""

    def __init__(self, network: nn.Module, optimizers: Sequence[Optimizer]) -> None:
        self.network, self.optimizers, self.examples_seen = network, optimizers, 0
        self.groups = [(group, group["lr"]) for each in optimizers for group in each.param_groups]

    @classmethod
    def of_scout(cls, scout: nn.Module) -> "Learner":
        return cls(scout, SCOUT_OPTIMIZER.build(list(scout.parameters())))

    def learn(self, progress: float, pixels: Tensor, labels: Tensor, taught: Tensor | None = None) -> None:
        """One step. `taught` holds the teacher's log-odds."""
        for group, top_rate in self.groups:
            group["lr"] = top_rate * min(progress / RISE, 1, (1 - progress) / FALL)
        with half_precision(pixels):
            scores = self.network(pixels).flatten().float()
        self.network.zero_grad()
        loss(scores, labels, taught).backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM)
        for optimizer in self.optimizers:
            optimizer.step()
        self.examples_seen += len(pixels)


def half_precision(pixels: Tensor) -> torch.autocast:
    return torch.autocast("cuda", torch.bfloat16, enabled=pixels.is_cuda)


def loss(scores: Tensor, labels: Tensor, taught: Tensor | None) -> Tensor:
    """Cross-entropy with the labels that are known, plus distillation (Hinton et al. 2015)."""
    on_labels = binary_cross_entropy_with_logits(
        scores, (labels == TUMOR).float(), (labels != UNKNOWN).float()
    )
    if taught is None:
        return on_labels
    # A normal label is sure, where a tumour outline takes in stroma. So only the first overrules the teacher.
    taught = torch.where(labels == NORMAL, taught.clamp(max=SURELY_NORMAL), taught)
    on_teacher = binary_cross_entropy_with_logits(scores / TEMPERATURE, torch.sigmoid(taught / TEMPERATURE))
    return LABEL_WEIGHT * on_labels + TEMPERATURE**2 * on_teacher


class RecentExamples:
    """The teacher is slower than the scout, so the scout meets each of its answers several times."""

    def __init__(self, batches: int) -> None:
        self.batches, self.added = batches, 0
        self.columns: list[Tensor] = []

    def add(self, *batch: Tensor) -> None:
        if not self.columns:
            self.columns = [each.new_empty(self.batches, *each.shape) for each in batch]
        for column, each in zip(self.columns, batch, strict=True):
            column[self.added % self.batches] = each
        self.added += 1

    def draw(self) -> list[Tensor]:
        """A random batch, perhaps mirrored, in slightly other colours."""
        size, device = self.columns[0].shape[1], self.columns[0].device
        rows = torch.randint(min(self.added, self.batches) * size, (size,), device=device)
        pixels, *rest = (column.flatten(0, 1)[rows] for column in self.columns)
        mirrored = [axis for axis in (2, 3) if torch.rand(()) < 0.5]
        return [restained(pixels.flip(mirrored), strength=0.4), *rest]


@dataclass
class Training:
    tissue: TrainingTissue
    valid_tiles: Pixels
    valid_labels: Array
    device: str = "cuda"
    workers: int = 15
    batch_size: int = 1024
    searches: int = 30  # for false alarms, in each phase

    def __post_init__(self) -> None:
        self.miner = Miner(self.tissue, self.device)

    def from_labels(self, teacher: Teacher, scout: nn.Module, seconds: float) -> None:
        """The scout learns alongside, and finds the false alarms for both."""
        learners = [Learner(teacher, [teacher.optimizer()]), Learner.of_scout(scout)]
        examples = Examples(self.tissue, self.batch_size // 2, with_unlabelled=False)
        for progress, pixels, labels in self.timed(examples, learners, seconds):
            for learner in learners:
                learner.learn(progress, pixels, labels)

    def from_teacher(self, teacher: nn.Module, scouts: list[Learner], seconds: float, repeats: int) -> None:
        """Several scouts can share the teacher's work, so that they are compared on the same examples."""
        teacher = teacher.eval().to(torch.bfloat16 if self.device == "cuda" else torch.float32)
        examples, recent = Examples(self.tissue, self.batch_size, with_unlabelled=True), RecentExamples(256)
        for progress, pixels, labels in self.timed(examples, scouts, seconds):
            with torch.no_grad():
                recent.add(pixels, labels, teacher(pixels).float())
            for _ in range(repeats):
                batch = recent.draw()
                for scout in scouts:
                    scout.learn(progress, *batch)

    def timed(
        self, examples: Examples, learners: list[Learner], seconds: float
    ) -> Iterator[tuple[float, Tensor, Tensor]]:
        """Batches, each with the share of the time that has passed. The last learner mines between them."""
        start, searches = time.monotonic(), 0
        for pixels, labels in batches(examples, self.workers, self.device):
            progress = min((time.monotonic() - start) / seconds, 1)
            yield progress, pixels, labels
            if progress * self.searches >= searches + 1:
                searches = int(progress * self.searches)
                with half_precision(pixels):
                    self.miner(learners[-1].network.eval())
                figures = " ".join(f"{self.valid_auc(learner.network):.4f}" for learner in learners)
                seen = learners[-1].examples_seen
                log.info("%3.0f%%, %d examples. Validation AUC: %s", 100 * progress, seen, figures)
            if progress == 1:
                return

    @torch.no_grad()
    def valid_auc(self, network: nn.Module) -> float | None:
        tiles = torch.from_numpy(self.valid_tiles[:, None]).to(self.device)
        network.eval()
        with half_precision(tiles):
            scores = torch.cat([network(batch).flatten() for batch in tiles.split(1024)])
        network.train()
        return auc(self.valid_labels, scores.float().cpu().numpy())
