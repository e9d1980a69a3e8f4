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
    ("label", "gate_score", "scout_score", "is_kept"),
    [(1, -3, 9, True), (1, -5, 9, False), (1, -5, -9, True), (0, -5, 9, True)],
)
def test_a_taught_scout_loses_a_gate_that_would_hide_its_new_tumor(
    monkeypatch, label, gate_score, scout_score, is_kept
):
    start = random_gated_scout(level=-4.0)
    scores = {PATCH: np.full(2, scout_score), GATE: np.full(2, gate_score)}
    monkeypatch.setattr(gate, "short_list", lambda *_: [{"json": {"label": label}}])
    monkeypatch.setattr(gate, "central_pixels", lambda *_: None)
    monkeypatch.setattr(EngineChoice, "open", lambda _, model, network=PATCH: lambda pixels: scores[network])
    taught = replace(start, networks={PATCH: start.networks[PATCH]})
    assert (GATE in gate.with_carried_gate(taught, start, data=None).networks) == is_kept
