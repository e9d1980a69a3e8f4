from dataclasses import replace

import numpy as np
import pytest
from scouts import random_gated_scout
from support import texture

from nodescout import EngineChoice, load_model
from nodescout.models.saved import GATE, PATCH
from nodescout.training import gate


def test_a_gates_graphs_are_saved_and_score_as_its_weights_do(tmp_path):
    examples = np.stack([texture(96, 96, seed) for seed in range(4)])[:, None]
    gate.with_gate_graphs(random_gated_scout(), examples, int8=False).save(tmp_path / "a.nodescout")
    model = load_model(tmp_path / "a.nodescout")
    graph, weights = (EngineChoice(name).open(model, GATE)(examples) for name in ("openvino", "torch"))
    assert "fp32.xml" in model.networks[GATE]
    np.testing.assert_allclose(graph, weights, atol=1e-4)


@pytest.mark.parametrize(
    ("views", "gate_score", "scout_score", "is_kept"),
    [(2, -3, 9, True), (2, -5, 9, False), (2, -5, -9, True), (0, -5, 9, True)],
)
def test_a_taught_scout_loses_a_gate_that_would_hide_its_new_tumor(
    monkeypatch, views, gate_score, scout_score, is_kept
):
    start = random_gated_scout(level=-4.0)
    scores = {PATCH: np.full(views, scout_score), GATE: np.full(views, gate_score)}
    monkeypatch.setattr(EngineChoice, "open", lambda _, model, network=PATCH: lambda pixels: scores[network])
    taught = replace(start, networks={PATCH: start.networks[PATCH]})
    tumor = np.zeros((views, 1, 96, 96, 3), np.uint8)
    assert (GATE in gate.with_carried_gate(taught, start, tumor).networks) == is_kept
