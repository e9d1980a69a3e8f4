"""Reads configs that an earlier release wrote, or that a user wrote for one.

If you change:

- The path of a class that `conf/` names: Add it to `MOVED`. Runs and users' own configs name it too.
- A group's dataclass, with a new field: Give the field a default that keeps the old behaviour: a resumed run
  lacks it.
- The name or fields of a sampler, a tissue finder, `PointRule` or `Cutting`: Stored stages and shard caches
  are keyed by them, and will no longer match.

Every stored file carries a `format`. An older one is read, and a newer one is refused.
"""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

# Each `_target_` of release 0.1 that has moved since, and where it is now.
MOVED = {
    "nodescout.findings.ensemble.EnsembleSettings": "nodescout.aggregators.ensemble.EnsembleSettings",
    "nodescout.findings.slide_fitting.SlideClassifierSettings": (
        "nodescout.aggregators.slide_fitting.SlideClassifierSettings"
    ),
    "nodescout.slides.tissue.PaperTissue": "nodescout.slides.tissue.finders.PaperTissue",
    "nodescout.slides.tissue.StainedTissue": "nodescout.slides.tissue.finders.StainedTissue",
    "nodescout.slides.user_tissue.MaskTissue": "nodescout.annotations.user_tissue.MaskTissue",
    "nodescout.slides.user_tissue.RegionTissue": "nodescout.annotations.user_tissue.RegionTissue",
    "nodescout.training.choices.ConvDenseNetModel": "nodescout.training.model_configs.ConvDenseNetModel",
    "nodescout.training.choices.PatchModel": "nodescout.training.model_configs.PatchModel",
    "nodescout.training.choices.ScoutModel": "nodescout.training.model_configs.ScoutModel",
    "nodescout.training.choices.TimmModel": "nodescout.training.model_configs.TimmModel",
    "nodescout.training.schedule.Schedule": "nodescout.training.optimizers.OptimizerConfig",
}


def current_target(target: str) -> str:
    """Today's dotted path of a class that a config names."""
    return MOVED.get(target, target)


def read_run_config(path: Path, defaults: DictConfig) -> DictConfig:
    """A run's stored config, with today's class paths, and `defaults` for the top-level keys that it lacks.

    A key that is missing inside a group takes its dataclass's default when the group is built.
    """
    stored: Any = OmegaConf.to_container(OmegaConf.load(path))
    for group in stored.values():
        if isinstance(group, dict) and "_target_" in group:
            group["_target_"] = current_target(group["_target_"])
    today: Any = OmegaConf.to_container(defaults)
    return OmegaConf.create(today | stored)
