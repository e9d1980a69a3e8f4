"""What fitting a later stage and mining both start from."""

from pathlib import Path

from omegaconf import DictConfig

from nodescout.cli.config import build, detection_settings, needed, option
from nodescout.errors import require
from nodescout.models.saved import load_model
from nodescout.training.stage_data import StageData


def stage_data(config: DictConfig) -> StageData:
    source, settings = build(config, "data"), detection_settings(config)
    require(hasattr(source, "records"), "This step scans slides, and that data= has only patches.")
    return StageData(
        load_model(needed(config, "weights", "a trained patch model")),
        source.records(),
        settings,
        needed(config, "cache", "a folder"),
        option(config, "results", Path),
        option(config, "include_seen", bool),
    )
