"""`nodescout train`."""

import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from nodescout.cli.arguments import PATH_KEYS
from nodescout.cli.config import build, cutting_for, is_sweep, option, out_folder, seed_of
from nodescout.cli.stages import stage_data
from nodescout.data.prepare import prepare
from nodescout.errors import require
from nodescout.files import write_json
from nodescout.findings.ensemble import EnsembleSettings
from nodescout.models.saved import CHECKPOINT_FILE, MODEL_FILE, Model, load_model
from nodescout.training.choices import PatchModel
from nodescout.training.filter_run import SlideFilterModel
from nodescout.training.fitting import Fitting
from nodescout.training.patch_run import starting_point, train_patch_model
from nodescout.training.slide_runs import fit_grade_ensemble, fit_slide_classifier
from nodescout.training.tracking import Run

log = logging.getLogger(__name__)

Work = Callable[[Run], tuple[Model, dict[str, float]]]


def run(config: DictConfig) -> None:
    out, tracking = out_folder(config), build(config, "wandb")
    fitting = _fitting(config, out)
    work = _work(config, fitting)  # bad data fails here, before the run leaves any trace
    identity = _identity(config)
    with tracking.run(out, identity, _without_paths(OmegaConf.to_container(config, resolve=True))) as started:
        out.mkdir(parents=True, exist_ok=True)
        OmegaConf.save(config, out / "config.yaml", resolve=True)
        model, metrics = work(started)
        # Evaluation reports to the run that made the file, whichever stage that run fitted.
        replace(model, spec=replace(model.spec, run=identity)).save(out / MODEL_FILE)
        write_json(out / "metrics.json", {"format": 1, "task": "train", "run": identity} | metrics)
        started.summarise(metrics)
    log.info("Saved %s", out / MODEL_FILE)


def _fitting(config: DictConfig, out: Path) -> Fitting:
    resume = option(config, "resume", Path)
    if resume:
        resume = resume / CHECKPOINT_FILE if resume.is_dir() else resume
        require(
            resume.is_file() and resume.suffix == ".ckpt", f"{resume} is not a checkpoint to resume from."
        )
    require(
        (resume and resume.parent.resolve() == out.resolve())
        or not any((out / name).exists() for name in (MODEL_FILE, CHECKPOINT_FILE)),
        f"{out} holds an earlier run. Pass resume={out} to go on with it, or another out=.",
    )
    trainer: Any = OmegaConf.to_container(config.trainer, resolve=True)
    epochs = trainer["max_epochs"]
    require(type(epochs) is int and epochs > 0, f"trainer.max_epochs={epochs} is not a whole number above 0.")
    loss, schedule, loader = (build(config, group) for group in ("loss", "optimizer", "loader"))
    return Fitting(loss, schedule, loader, trainer, seed_of(config), resume)


def _work(config: DictConfig, fitting: Fitting) -> Work:
    choice = build(config, "model")
    if isinstance(choice, PatchModel):
        source, augment, weights = (
            build(config, "data"),
            build(config, "augment"),
            option(config, "weights", Path),
        )
        module = starting_point(choice.spec(), choice.pretrained, fitting, weights and load_model(weights))
        data = prepare(source, cutting_for(config, module.spec), option(config, "cache", Path))
        return partial(train_patch_model, module, data, augment, fitting, option(config, "int8", bool))
    results = stage_data(config)
    if isinstance(choice, SlideFilterModel):
        return partial(choice.train, results, fitting)
    fit = fit_grade_ensemble if isinstance(choice, EnsembleSettings) else fit_slide_classifier
    return lambda _: fit(choice, results, fitting.seed)


def _identity(config: DictConfig) -> dict[str, str]:
    """A run is named by its overrides. A sweep's runs share a group, which is named by when it began."""
    hydra = HydraConfig.get()
    told = [text for text in hydra.overrides.task if text.lstrip("+~").partition("=")[0] not in PATH_KEYS]
    group = config.wandb.group or ""
    if is_sweep() and not group:
        began = Path(hydra.runtime.output_dir).with_name("multirun.yaml").stat().st_mtime
        group = time.strftime("sweep-%Y-%m-%d_%H-%M-%S", time.localtime(began))
    name = ",".join(text for text in told if not text.startswith("wandb.")) or "defaults"
    return {"id": secrets.token_hex(5), "name": name, "group": str(group), "project": config.wandb.project}


def _without_paths(settings: Any, prefix: str = "") -> Any:
    if not isinstance(settings, dict):
        return settings
    hidden = PATH_KEYS | {"data.cache"}
    return {
        key: _without_paths(value, f"{prefix}{key}.")
        for key, value in settings.items()
        if prefix + key not in hidden
    }
