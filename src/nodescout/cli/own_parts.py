"""Builds the groups in which a `_target_` may name a user's own class, in place of one of ours.

What each group's `_target_` may rely on, beyond docs/extending.md:

- model: images are (batch, 3, size, size). NodeScout keeps `mpps`, `size_px`, `mean`, `std`,
  `min_tumor_share`, `score_offset`, `false_alarm_rate` and `threshold` for itself. A checkpoint has no graph,
  so exporting one needs the same `--config-dir` and `model=`.
- loss: it serves each head, and a module's own parameters are trained too.
- optimizer: it is made from the weights. Its rate falls to a tenth half-way, unless there is a schedule. Set
  `trainer.max_epochs`.
- schedule: it is made from the optimiser, and advances after each epoch. One that takes `total_steps` is
  given it, and advances after each step.
- callbacks: they can monitor `valid/auc`, `valid/f1` and `train/loss`.
- augment: images are RGB bytes, and it returns as many. For a scout, a 2-D mask may follow: move it alike,
  and do not recolour it.
- sampler: it has a `name`. `inputs` is a `SamplerInput`, and `score(points)` gives log-odds. Take each point
  from `inputs.grid.centres`, on tissue, once.

Editing the class of a sampler or an augmentation makes its cached results lapse. Editing a function that it
calls does not.
"""

from __future__ import annotations

from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig

from nodescout.cli.config import build, checked, factory, names_a, values_of

if TYPE_CHECKING:
    from nodescout.data.augment import Augmentation
    from nodescout.training.modules import Loss
    from nodescout.training.optimizers import OptimizerConfig


def model_of(config: DictConfig) -> Any:
    """One of our models or later stages, or a user's network with the views and label rule beside it."""
    from nodescout.training.model_configs import PatchModel
    from nodescout.training.own_parts import OwnModel

    values = values_of(config, "model")
    if values["_target_"].startswith("nodescout.") or names_a(config, "model", PatchModel):
        return build(config, "model")
    ours = {each.name for each in fields(OwnModel)} - {"target", "make", "pretrained"}
    settings = checked("model", OwnModel, {key: values.pop(key) for key in ours & values.keys()})
    return replace(settings, target=values["_target_"], make=factory("model", values))


def loss_of(config: DictConfig) -> Loss:
    from nodescout.training.modules import Loss

    loss = build(config, "loss")
    return loss if isinstance(loss, Loss) else Loss(own=loss)


def augmentation_of(config: DictConfig) -> Augmentation:
    from nodescout.data.augment import Augmentation
    from nodescout.training.own_parts import OwnAugmentation

    augment = build(config, "augment")
    return augment if isinstance(augment, Augmentation) else OwnAugmentation(change=augment)


def optimizer_of(config: DictConfig) -> OptimizerConfig:
    """The optimiser, with the schedule if there is one."""
    from nodescout.training.optimizers import OptimizerConfig

    if names_a(config, "optimizer", OptimizerConfig):
        optimizer = build(config, "optimizer")
    else:
        optimizer = OptimizerConfig(own=factory("optimizer", values_of(config, "optimizer")))
    if config.get("schedule"):
        return replace(optimizer, schedule=factory("schedule", values_of(config, "schedule")))
    return optimizer


def callbacks_of(config: DictConfig) -> list[Any]:
    """The group holds one callback, or several under names of the user's choice."""
    values = values_of(config, "callbacks") if config.get("callbacks") else {}
    named = (
        {"callbacks": values} if "_target_" in values else {f"callbacks.{k}": v for k, v in values.items()}
    )
    return [factory(name, each)() for name, each in named.items() if each]
