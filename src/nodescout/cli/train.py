"""`nodescout train`: trains a patch model, or fits a later stage to one.

A run's folder holds:

- `model.nodescout`, the exported model;
- `last.ckpt`, the last finished epoch. `weights=` takes it too, in fp32, and calibrated only once the run has
  finished;
- `start.nodescout`, the starting weights of a fine-tuning, for `resume=`;
- `config.yaml`, and `manifest.json` with the counts of samples by slide and kind;
- `metrics.json` with the last epoch's figures, and `logs/` with every epoch's.
"""

import json
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from omegaconf import DictConfig, OmegaConf

from nodescout.aggregators.ensemble import EnsembleSettings
from nodescout.cli.after_training import require_test_split, score_test_split
from nodescout.cli.arguments import literal
from nodescout.cli.config import (
    build,
    cutting_for,
    export_options,
    is_sweep,
    needed,
    option,
    out_folder,
    seed_of,
)
from nodescout.cli.migration import read_run_config
from nodescout.cli.own_parts import augmentation_of, callbacks_of, loss_of, model_of, optimizer_of
from nodescout.cli.run_identity import new_identity, overrides, place_in_comparison, without_paths
from nodescout.cli.slide_scans import slide_scans
from nodescout.core.errors import require
from nodescout.core.files import METRICS, METRICS_FORMAT, atomic, write_json
from nodescout.core.sweep_agent import agent_trial
from nodescout.data.prepare import log_counts, prepare, require_both_classes
from nodescout.models.saved import CHECKPOINT_FILE, MODEL_FILE, Model, load_model
from nodescout.training.feature_cache import FeatureCache
from nodescout.training.filter_run import SlideFilterModel
from nodescout.training.fine_tuning import START_FILE, FineTuning
from nodescout.training.fitting import Fitting
from nodescout.training.model_configs import PatchModel, TimmModel
from nodescout.training.patch_run import starting_point, train_patch_model
from nodescout.training.ranks import launched_rank
from nodescout.training.second_opinion import SecondOpinion
from nodescout.training.slide_runs import fit_grade_ensemble, fit_slide_classifier
from nodescout.training.tracking import Run

log = logging.getLogger(__name__)

CONFIG = "config.yaml"
# A checkpoint's state fits no others, and brings back the rate of a user's own optimiser.
FIXED_FOR_A_RUN = "model", "loss", "optimizer.name", "optimizer._target_", "optimizer.lr", "finetune.freeze"

Work = Callable[[Run], tuple[Model, dict[str, float]]]


def run(config: DictConfig) -> Path:
    """Returns the run's folder."""
    checkpoint = _checkpoint(config)
    config = _resumed(config, checkpoint.parent) if checkpoint else config
    out, tracking = _run_folder(config), build(config, "wandb")
    goes_on = checkpoint and checkpoint.parent.resolve() == out.resolve()
    require(
        goes_on or not any((out / name).exists() for name in (MODEL_FILE, CHECKPOINT_FILE)),
        f"{out} holds an earlier run. Pass resume={out} to go on with it, or another out=.",
    )
    settings: Any = OmegaConf.to_container(config, resolve=True)
    # Bad data fails here, before the run leaves any trace.
    tests = option(config, "test", bool)
    if tests:
        require_test_split(config)
    fitting = Fitting(
        loss_of(config),
        optimizer_of(config),
        build(config, "loader"),
        settings["trainer"],
        seed_of(config),
        checkpoint,
        callbacks=callbacks_of(config),
    )
    exports = _exports(config) or (out / MODEL_FILE).exists()  # a resumed run must not keep an older model
    work = _work(config, fitting, exports)

    if launched_rank():  # it only lends its device, and leaves no files
        with TemporaryDirectory() as scratch:
            work(Run(Path(scratch), {}))
        return out
    identity = settings["run"] = settings["run"] if goes_on else new_identity(config)
    earlier = json.loads((out / METRICS).read_bytes()) if goes_on and (out / METRICS).exists() else {}
    with tracking.run(out, identity, without_paths(settings)) as started:
        with atomic(out / CONFIG) as draft:
            OmegaConf.save(literal(settings), draft)
        model, metrics = work(started)
        if exports:
            # Evaluation reports to the run that made the file, whichever stage that run fitted.
            replace(model, spec=replace(model.spec, run=identity)).save(out / MODEL_FILE)
        about = {"format": METRICS_FORMAT, "task": "train", "run": identity} | place_in_comparison(settings)
        write_json(out / METRICS, earlier | about | metrics)
        started.summarise(metrics)
    if exports:
        log.info("Saved %s", out / MODEL_FILE)
    else:
        log.info(
            "Saved %s. To export it, run: nodescout train resume=%s export=true", out / CHECKPOINT_FILE, out
        )
    if tests:
        score_test_split(config, out)
    return out


def _exports(config: DictConfig) -> bool:
    """Whether the run ends in an exported model. That would take most of the time of a sweep over heads."""
    choice = model_of(config)
    if not isinstance(choice, PatchModel):
        return True
    if config.export == "auto":
        return not (is_sweep() and _feature_cache(config, choice))
    require(type(config.export) is bool, f"export={config.export} is not auto, true or false.")
    return config.export


def _feature_cache(config: DictConfig, choice: PatchModel) -> FeatureCache | None:
    """Grafts and splices join two patches' pixels at random, so their features cannot be kept."""
    loader = build(config, "loader")
    if loader.grafted_share or loader.spliced_share:
        return None
    if not (isinstance(choice, TimmModel) and choice.frozen and choice.cached_copies):
        return None
    return FeatureCache(needed(config, "cache", "a folder"), choice.cached_copies)


def _run_folder(config: DictConfig) -> Path:
    """The trials of `wandb agent` all get the same `out`, so each takes a folder inside it."""
    out, trial = out_folder(config), agent_trial()
    return out / trial["id"] if trial and trial["id"] not in out.parts else out


def _checkpoint(config: DictConfig) -> Path | None:
    if not (path := option(config, "resume", Path)):
        return None
    path = path / CHECKPOINT_FILE if path.is_dir() else path
    require(
        path.suffix == ".ckpt" and path.is_file() and path.with_name(CONFIG).is_file(),
        f"{path} is not a checkpoint in its run's folder. To start from a model's weights, pass weights=.",
    )
    return path


def _resumed(config: DictConfig, folder: Path) -> DictConfig:
    """The run's own settings, with only the single values that the user typed changed."""
    saved = read_run_config(folder / CONFIG, defaults=config)
    fixed = [str(OmegaConf.select(saved, key)) for key in FIXED_FOR_A_RUN]
    saved.out = literal(str(folder))
    for key, _ in overrides():
        value = OmegaConf.select(config, key)
        if isinstance(value, DictConfig):
            require(
                value == OmegaConf.select(saved, key) or _builds_the_same(config, saved, key),
                f"{folder} was trained with other {key} settings. Leave {key}= out: resume= restores them.",
            )
        elif value is not None or key in config:
            OmegaConf.update(saved, key, literal(value))
    for key, before in zip(FIXED_FOR_A_RUN, fixed, strict=True):
        require(str(OmegaConf.select(saved, key)) == before, f"A resumed run cannot change its {key}.")
    return saved


def _builds_the_same(config: DictConfig, saved: DictConfig, group: str) -> bool:
    """One of our groups may be stored under an older path, or without the keys that it has gained since."""
    is_ours = all(
        str(OmegaConf.select(each, f"{group}._target_")).startswith("nodescout.") for each in (config, saved)
    )
    return is_ours and build(config, group) == build(saved, group)


def _fine_tuning(config: DictConfig, start: Model | None, resume: Path | None) -> FineTuning | None:
    """A resumed run is a fine-tuning if it began as one, and then goes back to the same starting weights."""
    if resume:
        path = resume.with_name(START_FILE)
        start = load_model(path) if path.exists() else None
    return FineTuning(start, build(config, "finetune")) if start else None


def _work(config: DictConfig, fitting: Fitting, exports: bool) -> Work:
    choice = model_of(config)
    if isinstance(choice, PatchModel):
        source, augment = build(config, "data"), augmentation_of(config)
        weights = fitting.resume or option(config, "weights", Path)
        start = load_model(weights) if weights else None
        earlier = start.spec if start else None
        module = starting_point(choice.spec(earlier), fitting, start, partial(choice.network, start=earlier))
        data = prepare(source, cutting_for(config, module.spec), needed(config, "cache", "a folder"))
        if fine_tuning := _fine_tuning(config, start, fitting.resume):
            fine_tuning.check(data)
            module = fine_tuning.adapt(module, fitting.seed)
        else:
            require_both_classes(data)
        log_counts(data)
        options, feature_cache = export_options(config) if exports else None, _feature_cache(config, choice)
        return partial(train_patch_model, module, data, augment, fitting, options, feature_cache, fine_tuning)
    results = slide_scans(config)
    if isinstance(choice, SlideFilterModel):
        return partial(choice.train, results, fitting)
    if isinstance(choice, SecondOpinion):
        return lambda _: choice.fit(results)
    fit = fit_grade_ensemble if isinstance(choice, EnsembleSettings) else fit_slide_classifier
    return lambda _: fit(choice, results, fitting.seed)
