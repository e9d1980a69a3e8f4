"""From trained weights to the model that detection runs."""

import logging
from dataclasses import replace

import numpy as np

from nodescout.data.augment import Augmentation
from nodescout.data.datamodule import some_of
from nodescout.data.patch_samples import decode_patch
from nodescout.data.prepare import ShardedData
from nodescout.data.records import TRAIN, VALID
from nodescout.data.shards import Sample
from nodescout.engines.openvino_engine import OpenVinoEngine
from nodescout.engines.scoring import score_items
from nodescout.geometry import Array, sigmoid
from nodescout.metrics.binary import best_f1_threshold, patch_metrics
from nodescout.models.graphs import fp32_graph, int8_graph
from nodescout.models.saved import PATCH, WEIGHTS, Model
from nodescout.models.weights import torch_network

log = logging.getLogger(__name__)

MAX_AUC_LOSS = 0.003
CALIBRATION_PATCHES = 100
MAX_VALIDATION_PATCHES = 4000


def export(model: Model, data: ShardedData, valid_size: int | None, int8: bool = True) -> Model:
    """Adds the OpenVINO graphs, the validation figures and the best-F1 threshold.

    The int8 graph is calibrated on training patches, and kept only if it holds the validation AUC.
    """
    log.info("Exporting")
    calibration = _pixels(list(some_of(data, TRAIN, CALIBRATION_PATCHES)))
    files = {WEIGHTS: model.networks[PATCH][WEIGHTS]} | fp32_graph(torch_network(model), calibration[0])
    samples = list(some_of(data, VALID, min(valid_size or MAX_VALIDATION_PATCHES, MAX_VALIDATION_PATCHES)))
    labels = np.array([sample["json"]["label"] for sample in samples])
    if len(set(labels)) < 2:
        log.warning("Validation lacks tumour or normal patches, so int8 cannot be checked and fp32 will run.")
        return replace(model, networks=model.networks | {PATCH: files})

    def validate(graph: dict[str, bytes], precision: str) -> tuple[Array, dict[str, float]]:
        engine = OpenVinoEngine(graph, precision)
        scores = (
            score_items(engine, samples, _pixels, f"Checking {precision}", len(samples))
            + model.spec.score_offset
        )
        return scores, {name: value or 0.0 for name, value in patch_metrics(labels, scores).items()}

    scores, metrics = validate(files, "fp32")
    aucs = {"auc_fp32": metrics["auc"]}
    if int8:
        quantised = int8_graph(files, calibration)
        int8_scores, int8_metrics = validate(quantised, "int8")
        aucs["auc_int8"] = int8_metrics["auc"]
        if holds := aucs["auc_int8"] >= aucs["auc_fp32"] - MAX_AUC_LOSS:
            files, scores, metrics = files | quantised, int8_scores, int8_metrics
        log.info(
            "Validation AUC is %.4f in fp32 and %.4f in int8, so %s will run.",
            *aucs.values(),
            "int8" if holds else "fp32",
        )
    threshold = best_f1_threshold(labels, sigmoid(scores.astype(float)))
    spec = replace(
        model.spec, validation=metrics | aucs | {"patches": len(labels)}, best_f1_threshold=threshold
    )
    return replace(model, spec=spec, networks=model.networks | {PATCH: files})


def _pixels(samples: list[Sample]) -> Array:
    return np.stack([decode_patch(Augmentation(), sample, None)[0] for sample in samples])
