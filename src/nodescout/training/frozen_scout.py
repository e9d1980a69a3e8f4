"""Fine-tunes a scout's last layers, while it rehearses what it knew."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from nodescout.core.geometry import Array
from nodescout.data.augment import Augmentation
from nodescout.data.patch_samples import PatchDecoder
from nodescout.data.shards import Sample
from nodescout.models.scout_network import EARLY_LAYERS, ScoutNetwork
from nodescout.models.spec import ModelSpec
from nodescout.training.modules import Loss, ScoutModule
from nodescout.training.optimizers import OptimizerConfig
from nodescout.training.rehearsal import SIDE_CELLS, Features

REHEARSED_PER_STEP = 48  # as they are, and as many again as grafts
GRAFT_BONUS = 1.0  # in log-odds. It offsets the pull of the new data on whatever looks like it
FORGETTING_FACTOR = 3.0
GRAFT_OPACITY = 0.3, 1.0
HARD_SHARE, MAX_MARGIN = 0.4, 2.5
UNCHANGED_SHARE = 0.7


@dataclass(frozen=True)
class MostlyUnchanged:
    """Leaves most patches in their own colours and focus, since those are what there is to learn."""

    decode: PatchDecoder

    def __call__(self, sample: Sample, rng: np.random.Generator | None) -> tuple[Array, list[int]]:
        if rng and rng.random() < UNCHANGED_SHARE:
            moves = Augmentation(self.decode.augment.flips_and_turns, self.decode.augment.warp)
            return replace(self.decode, augment=moves)(sample, rng)
        return self.decode(sample, rng)


def margin_for(normal_scores: Tensor) -> float:
    """The margin at which the hardest normal patches count as mistakes.

    A slide's worst places matter even if they score below 0, where cross-entropy would barely move them.
    """
    if not len(normal_scores):
        return 0.0
    return float(-normal_scores.quantile(1 - HARD_SHARE).clamp(-MAX_MARGIN, 0))


@dataclass(frozen=True)
class Rehearsing:
    """Holds a network to the scores that it first gave, on stored features and on grafts of them.

    Negatives alone would teach that a laboratory's stain is benign. So known tumour is also grafted into the
    new patches. Only its features are at hand, so those are blended in place of pixels.
    """

    start: ScoutNetwork
    known: Features
    weight: float

    def loss(self, network: ScoutNetwork, new: Features, rng: np.random.Generator) -> Tensor:
        device = new.values.device
        host_label = int(new.labels.min())  # normal, unless the new data is all tumour
        hosts = _drawn(new, rng, host_label)
        donors = _drawn(self.known, rng, 1 - host_label).to(device)
        grafts = hosts.float().lerp(donors, torch.from_numpy(_opacities(rng)).to(device))
        features = torch.cat([_drawn(self.known, rng).to(device), grafts])
        with torch.no_grad():
            targets = self.start.to(device).logits_of(features).diff().float()
            targets[-len(grafts) :] += -GRAFT_BONUS if host_label else GRAFT_BONUS
        return self.weight * forgetting(network.logits_of(features).diff().float(), targets)


def forgetting(scores: Tensor, targets: Tensor) -> Tensor:
    """The mean squared change. A move towards the other class weighs much, and one away from it little."""
    change = scores - targets
    is_towards_other = change * targets < 0
    return (torch.where(is_towards_other, FORGETTING_FACTOR, 1 / FORGETTING_FACTOR) * change.square()).mean()


def _drawn(features: Features, rng: np.random.Generator, label: int | None = None) -> Tensor:
    labels = features.labels.cpu().numpy()
    candidates = np.arange(len(labels)) if label is None else np.flatnonzero(labels == label)
    return features.values[torch.from_numpy(rng.choice(candidates, REHEARSED_PER_STEP))]


def _opacities(rng: np.random.Generator) -> Array:
    """Each graft fills the middle cells, and a random part of the others."""
    each = REHEARSED_PER_STEP, 1, 1, 1
    opacities = rng.random((REHEARSED_PER_STEP, 1, SIDE_CELLS, SIDE_CELLS)) * rng.random(each)
    opacities[..., 1:-1, 1:-1] = 1
    return (opacities * rng.uniform(*GRAFT_OPACITY, each)).astype(np.float32)


class FrozenScoutModule(ScoutModule):
    """A scout whose early layers, and whose batch-norm statistics, stay as they are."""

    def __init__(
        self,
        spec: ModelSpec,
        network: ScoutNetwork,
        loss: Loss,
        optimizer_config: OptimizerConfig,
        rehearsing: Rehearsing | None,
        seed: int,
    ) -> None:
        super().__init__(spec, network.eval(), loss, optimizer_config)
        network.trunk[:EARLY_LAYERS].requires_grad_(False)
        self.rehearsing, self.seed = rehearsing, seed
        self.margin = 0.0  # in log-odds, by which each class should be on its own side

    def regularised_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return super().regularised_loss(logits - self.margin * one_hot(labels, 2), labels)

    def accumulate_gradients(self, inputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(inputs)
        loss, logits = super().accumulate_gradients(features, labels)
        if self.rehearsing:
            rim = (
                features.shape[-1] - SIDE_CELLS
            ) // 2  # of a larger tile, whose first label is the centre's
            middles = Features(features[..., rim : rim + SIDE_CELLS, rim : rim + SIDE_CELLS], labels[:, 0])
            rng = np.random.default_rng([self.seed, self.global_step, self.global_rank])
            self.manual_backward(self.rehearsing.loss(self.network, middles, rng))
        return loss, logits
