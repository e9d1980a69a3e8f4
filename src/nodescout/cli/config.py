"""Turns Hydra's config into the typed settings that the rest of the package takes."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from dataclasses import is_dataclass, replace
from functools import partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nodescout.cli.arguments import literal
from nodescout.cli.migration import current_target
from nodescout.core.errors import NodeScoutError, require
from nodescout.core.job_parts import Part

if TYPE_CHECKING:
    from nodescout.data.cutting import Cutting
    from nodescout.detection.settings import DetectionSettings
    from nodescout.models.saved import Model
    from nodescout.models.spec import ModelSpec
    from nodescout.training.export import ExportOptions


def build(config: DictConfig, group: str) -> Any:
    """What a group's `_target_` names. A dataclass has each value checked against its field's type."""
    values = values_of(config, group)
    target = _target(group, values)
    if not is_dataclass(target):
        return factory(group, values)()
    return checked(group, target, {key: value for key, value in values.items() if key != "_target_"})


def values_of(config: DictConfig, group: str) -> Any:
    return OmegaConf.to_container(config[group], resolve=True, throw_on_missing=True)


def names_a(config: DictConfig, group: str, kind: type) -> bool:
    """Whether the group's `_target_` is this class or a subclass."""
    target = _target(group, values_of(config, group))
    return isinstance(target, type) and issubclass(target, kind)


def checked(group: str, kind: Any, values: dict[str, Any]) -> Any:
    """An instance of a dataclass, with each value checked against its field's type."""
    try:
        return OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(kind), literal(values)))
    except OmegaConfBaseException as error:
        key = f"{group}.{error.full_key}".lstrip(".")
        raise NodeScoutError(f"{key}: {str(error).splitlines()[0]}") from None


def factory(group: str, values: dict[str, Any]) -> Callable[..., Any]:
    """A user's own class or function, with the group's values as its arguments. They may nest `_target_`."""
    target = _target(group, values)
    arguments = {key: value for key, value in values.items() if key not in ("_target_", "_partial_")}
    try:
        signature(target).bind_partial(**arguments)
    except TypeError as error:
        raise NodeScoutError(f"{group}: {values['_target_']} {error}.") from None
    return partial(target, **_instantiated(arguments))


def _instantiated(value: Any) -> Any:
    """Builds each nested `_target_`. Other values stay as they are, and are not interpolated again."""
    if isinstance(value, list):
        return [_instantiated(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "_target_" in value:
        return instantiate(literal(literal(value)), _convert_="all")  # which interpolates twice
    return {key: _instantiated(item) for key, item in value.items()}


def _target(group: str, values: Any) -> Any:
    require(isinstance(values, dict) and "_target_" in values, f"{group} has no _target_.")
    try:
        return pkgutil.resolve_name(current_target(values["_target_"]))
    except (ImportError, AttributeError, ValueError) as error:
        if values["_target_"].startswith("nodescout.") and isinstance(error, ImportError):
            raise  # an extra is missing, which the command explains
        raise NodeScoutError(
            f"{group}._target_={values['_target_']} cannot be imported: {error}. "
            "Install your package, or add its folder to PYTHONPATH."
        ) from None


def option(config: DictConfig, key: str, kind: type, nullable: bool = False) -> Any:
    """A top-level value, checked against `kind`. A path may always be null."""
    value = config[key]
    if value is None and (nullable or kind is Path):
        return None
    if kind is Path:
        return Path(str(value))
    names = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
    require(
        type(value) is kind or (kind, type(value)) == (float, int), f"{key}={value} is not {names[kind]}."
    )
    return kind(value)


def needed(config: DictConfig, key: str, what: str) -> Path:
    require(config[key] not in (None, ""), f"Pass {key}= {what}. See --help for examples.")
    return option(config, key, Path)


def seed_of(config: DictConfig) -> int:
    seed = option(config, "seed", int)
    require(0 <= seed < 2**32, "seed must be a whole number from 0 to 4294967295.")
    return seed


def part_of(config: DictConfig) -> Part:
    return Part(None if config.part == "merge" else option(config, "part", int), option(config, "parts", int))


def is_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def out_folder(config: DictConfig) -> Path:
    """`out`, or this job's numbered folder inside it in a sweep. The parts of one run share `out`."""
    numbered = is_sweep() and not ("parts" in config and part_of(config).count > 1)
    return Path(HydraConfig.get().runtime.output_dir) if numbered else needed(config, "out", "a folder")


def detection_settings(config: DictConfig) -> DetectionSettings:
    from nodescout.detection.settings import DetectionSettings

    settings = DetectionSettings(
        **{group: build(config, group) for group in ("sampler", "tissue", "points", "engine", "quality")},
        scout=option(config, "scout", Path),
        heatmap=option(config, "heatmap", str),
        slide_filter=option(config, "slide_filter", bool),
        gate=option(config, "gate", bool),
        checker=option(config, "checker", bool),
        force_stages=option(config, "force_stages", bool),
        threshold=option(config, "threshold", float, nullable=True),
        seed=seed_of(config),
    )
    require(hasattr(settings.sampler, "name"), "A sampler needs a `name`, by which results record it.")
    return settings


def model_and_settings(config: DictConfig) -> tuple[Model, DetectionSettings]:
    """The model to detect with, and the settings. With no `weights`, the model is `scout` or the starter."""
    from nodescout.models.saved import STARTER, load_model

    settings = detection_settings(config)
    if weights := option(config, "weights", Path):
        return load_model(weights), settings
    return load_model(settings.scout or STARTER), replace(settings, scout=None)


def cutting_for(config: DictConfig, spec: ModelSpec) -> Cutting:
    from nodescout.data.cutting import Cutting

    return Cutting.of(spec, build(config, "patches"), build(config, "tissue"))


def export_options(config: DictConfig) -> ExportOptions:
    from nodescout.training.calibration import Calibration
    from nodescout.training.export import ExportOptions

    source, rate = build(config, "data"), option(config, "false_lesions_per_100mm2", float)
    records = source.records() if hasattr(source, "records") else []
    calibration = Calibration(records, build(config, "tissue"), rate)
    return ExportOptions(build(config, "loader").valid_size, option(config, "int8", bool), calibration)
