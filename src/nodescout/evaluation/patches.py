"""A model's accuracy on labelled patches, through the engine that detection uses."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nodescout.data.cutting import Cutting, PatchGroup, patch_groups
from nodescout.data.points import PointRule
from nodescout.data.records import SPLITS, TEST, VALID, SlideSource
from nodescout.data.sources.tile_folder import TileFolder
from nodescout.engines.engine import Engine, EngineChoice
from nodescout.engines.scoring import score_items
from nodescout.errors import require
from nodescout.files import PathLike, write_json
from nodescout.geometry import Pixels
from nodescout.metrics.binary import patch_metrics
from nodescout.models.saved import Model
from nodescout.slides.tissue import StainedTissue, TissueFinder

log = logging.getLogger(__name__)


def evaluate_patches(
    data: SlideSource | TileFolder,
    model: Model,
    out: PathLike | None = None,
    *,
    split: str | None = None,
    points: PointRule | None = None,
    tissue: TissueFinder | None = None,
    engine: EngineChoice | None = None,
) -> dict[str, Any]:
    """`auc`, `accuracy` and `f1` at 0.5. What the model trained on is set apart, under `seen`.

    With no `split`: all of a tile folder that has no splits, else the test split, else the validation one.
    """
    require(split in (None, *SPLITS), f"split={split} is not one of {', '.join(SPLITS)}.")
    spec = model.spec
    cutting = Cutting(spec.views, spec.min_tumor_share, points or PointRule(), tissue or StainedTissue())
    groups = patch_groups(data, cutting)
    if split or not isinstance(data, TileFolder) or data.splits():
        split = split or (TEST if any(group.split == TEST for group in groups) else VALID)
        groups = [group for group in groups if group.split == split]
    require(groups, f"The data has no {split} split. Pass another split=.")

    scorer = (engine or EngineChoice()).open(model)
    seen = [group for group in groups if group.fingerprint in spec.trained_on]
    metrics = _measure([group for group in groups if group.fingerprint not in spec.trained_on], scorer, model)
    if seen:
        metrics["seen"] = _measure(seen, scorer, model)
        log.info(
            "The model trained on %d of these patches. Their figures are apart, under seen.",
            metrics["seen"]["patches"],
        )
    metrics = {
        "format": 1,
        "task": "patches",
        **metrics,
        "split": split,
        "engine": scorer.name,
        "weights": model.identity(),
    }
    if out:
        write_json(Path(out, "metrics.json"), metrics)
    return metrics


def _measure(groups: Sequence[PatchGroup], engine: Engine, model: Model) -> dict[str, Any]:
    labels: list[bool] = []

    def pixels() -> Iterator[Pixels]:
        for group in groups:
            for patch in group.patches():
                labels.append(patch.label)
                yield patch.pixels

    scores = score_items(engine, pixels(), np.stack, "Scoring patches", None) + model.spec.score_offset
    metrics = patch_metrics(labels, scores)
    return (metrics if labels else dict.fromkeys(metrics)) | {
        "patches": len(labels),
        "tumor_patches": sum(labels),
    }
