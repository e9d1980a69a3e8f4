"""From trained weights to the model that detection runs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nodescout.core.errors import NodeScoutError, require
from nodescout.core.geometry import Array, sigmoid
from nodescout.data.datamodule import short_list
from nodescout.data.patch_samples import central_pixels
from nodescout.data.records import TRAIN, VALID
from nodescout.data.sharded_data import ShardedData
from nodescout.data.shards import Sample
from nodescout.engines.openvino_engine import OpenVinoEngine
from nodescout.engines.scoring import score_items
from nodescout.metrics.binary import auc, best_f1_threshold, patch_metrics
from nodescout.models.graphs import fp32_graph, int8_graph, spliced_int8_graph
from nodescout.models.saved import PATCH, WEIGHTS, Model, NetworkFiles
from nodescout.models.spec import ModelSpec
from nodescout.models.weights import torch_network
from nodescout.training.calibration import Calibration
from nodescout.training.gate import with_gate_graphs
from nodescout.training.rehearsal import REHEARSAL, with_rehearsal

log = logging.getLogger(__name__)

MAX_AUC_LOSS = 0.003
CALIBRATION_PATCHES = 100
MAX_VALIDATION_PATCHES = 4000


@dataclass(frozen=True)
class ExportOptions:
    valid_size: int | None = None
    int8: bool = True
    calibration: Calibration | None = None  # for a scout, where the data has slides
    keeps_threshold: bool = False  # unless `calibration` gives a new one. One from slides is always kept
    same_early_layers: NetworkFiles | None = None  # of the scout that this one was fine-tuned from


def export(model: Model, data: ShardedData, options: ExportOptions) -> Model:
    """Adds the OpenVINO graphs, the calibration, the validation figures and the best-F1 threshold.

    A scout also gets the features that fine-tuning rehearses, unless it has them.
    """
    if not data.slides(TRAIN):
        return _recalibrated(model, options.calibration)
    log.info("Exporting")
    limit = min(options.valid_size or MAX_VALIDATION_PATCHES, MAX_VALIDATION_PATCHES)
    samples = list(short_list(data, VALID, limit))
    labels = np.array([sample["json"]["label"] for sample in samples])
    examples = central_pixels(model.spec.views[0].size_px, list(short_list(data, TRAIN, CALIBRATION_PATCHES)))
    files, scores, aucs = _graphs(model, examples, samples, labels, options)
    model = with_gate_graphs(model, examples, options.int8)
    # What was measured before need not hold for these graphs.
    model = replace(model, spec=replace(model.spec, accuracy=None), networks=model.networks | {PATCH: files})
    if model.spec.is_scout and REHEARSAL not in model.networks:
        model = with_rehearsal(model, data)

    spec = _calibrated(model, options, samples, scores)
    if scores is not None:
        scores = scores + spec.score_offset
        metrics = {name: value or 0.0 for name, value in patch_metrics(labels, scores).items()}
        threshold = best_f1_threshold(labels, sigmoid(scores.astype(float)))
        spec = replace(
            spec, validation=metrics | aucs | {"patches": len(labels)}, best_f1_threshold=threshold
        )
    return replace(model, spec=spec)


def _calibrated(
    model: Model, options: ExportOptions, samples: list[Sample], scores: Array | None
) -> ModelSpec:
    """With the best threshold at hand: from benign slides, or the model's own, or else from patches."""
    spec = model.spec
    if not spec.false_alarm_rate:
        return spec
    if spec.is_scout and options.calibration and (on_slides := options.calibration(model)):
        return on_slides
    if spec.slide_calibration or options.keeps_threshold:
        log.info("The threshold is carried over from the starting weights.")
        return spec
    if spec.is_scout:
        log.warning(
            "The threshold is not set on benign slides, so expect many false lesions on whole slides."
        )
    if scores is None:
        return spec
    return replace(spec, score_offset=offset_for(spec.false_alarm_rate, samples, scores))


def _recalibrated(model: Model, calibration: Calibration | None) -> Model:
    """With validation slides alone, an exported scout keeps its graphs and gets a new threshold."""
    require(
        model.spec.is_scout and "fp32.xml" in model.networks[PATCH],
        "This data has no training split. Pass the data= settings that the model was trained with.",
    )
    spec = calibration(model) if calibration else None
    if spec is None:
        raise NodeScoutError(
            "The threshold needs more benign slides, with the label normal and the split valid."
        )
    return replace(model, spec=replace(spec, accuracy=None, validation={}))


def _graphs(
    model: Model, examples: Array, samples: list[Sample], labels: Array, options: ExportOptions
) -> tuple[NetworkFiles, Array | None, dict[str, float]]:
    """The network's files, and its scores and AUCs on the validation samples if these have both classes.

    The int8 graph is calibrated on the training `examples`, and kept only if it holds the validation AUC.
    """
    pixels = partial(central_pixels, model.spec.views[0].size_px)
    files = {WEIGHTS: model.networks[PATCH][WEIGHTS]} | fp32_graph(torch_network(model), examples[0])
    # The new data may hold no tumour, or no real tissue, and ranges that were set on it would clip those.
    spliced = None
    if options.int8 and options.same_early_layers and "int8.xml" in options.same_early_layers:
        spliced = spliced_int8_graph(options.same_early_layers, files)
    if len(set(labels)) < 2:
        if spliced:  # its int8 layers were checked when they were first exported
            return files | spliced, None, {}
        log.warning("Validation lacks tumour or normal patches, so int8 cannot be checked and fp32 will run.")
        return files, None, {}

    def validate(graph: dict[str, bytes], precision: str) -> Array:
        engine = OpenVinoEngine(graph, precision)
        return score_items(engine, samples, pixels, f"Checking {precision}", len(samples))

    scores = validate(files, "fp32")
    aucs = {"auc_fp32": auc(labels, scores) or 0.0}
    if options.int8:
        quantised = spliced or int8_graph(files, examples)
        int8_scores = validate(quantised, "int8")
        aucs["auc_int8"] = auc(labels, int8_scores) or 0.0
        if holds := aucs["auc_int8"] >= aucs["auc_fp32"] - MAX_AUC_LOSS:
            files, scores = files | quantised, int8_scores
        log.info(
            "Validation AUC is %.4f in fp32 and %.4f in int8, so %s will run.",
            *aucs.values(),
            "int8" if holds else "fp32",
        )
    return files, scores, aucs


def offset_for(false_alarm_rate: float, samples: Sequence[Sample], scores: Array) -> float:
    """The offset at which this share of normal patches pass 0.5, not counting those on a tumour's edge."""
    negative = np.array([not sample["json"]["label"] for sample in samples])
    clear = negative & [sample["json"]["kind"] == "normal" for sample in samples]
    return -float(np.quantile(scores[clear if clear.any() else negative], 1 - false_alarm_rate))
