"""Gives a scout its gate, and decides whether a fine-tuned scout may keep it."""

import json
import logging
from dataclasses import replace

import numpy as np

from nodescout.core.geometry import Array, Pixels
from nodescout.engines.engine import EngineChoice
from nodescout.engines.gated import gate_level
from nodescout.models.graphs import fp32_graph, int8_graph
from nodescout.models.saved import GATE, GATE_LEVEL, WEIGHTS, Model
from nodescout.models.weights import torch_network

log = logging.getLogger(__name__)

MAX_STOPPED_SHARE = 0.01


def with_gate(scout: Model, weights: bytes, level: float) -> Model:
    """The scout with a trained gate, whose graphs the next export makes."""
    files = {WEIGHTS: weights, GATE_LEVEL: json.dumps(level).encode()}
    return replace(scout, networks=scout.networks | {GATE: files})


def with_gate_graphs(scout: Model, examples: Array, int8: bool) -> Model:
    """Adds the gate's OpenVINO graphs, unless there is no gate or it has them."""
    files = scout.networks.get(GATE)
    if not files or "fp32.xml" in files:
        return scout
    files = files | fp32_graph(torch_network(scout, GATE), examples[0])
    if int8:
        files |= int8_graph(files, examples)
    return replace(scout, networks=scout.networks | {GATE: files})


def with_carried_gate(scout: Model, start: Model, tumor: Pixels) -> Model:
    """The gate of `start` never saw these views of tumour. It stays if it passes those now called."""
    if GATE not in start.networks:
        return scout
    gated = replace(scout, networks=scout.networks | {GATE: start.networks[GATE]})
    if len(tumor):
        choice = EngineChoice("openvino")
        is_called = choice.open(gated)(tumor) + scout.spec.score_offset > 0
        stopped = np.sum(is_called & (choice.open(gated, GATE)(tumor) < gate_level(gated)))
        if stopped > MAX_STOPPED_SHARE * is_called.sum():
            log.info(
                "The gate would stop %d of the %d tumour patches that are now called, so it is left out. "
                "Detection will be slower.",
                stopped,
                is_called.sum(),
            )
            return scout
    return gated
