"""Converts between torch modules and the weights in a saved model."""

from collections.abc import Mapping

import safetensors.torch
from torch import Tensor, nn

from nodescout.aggregators.score_windows import PAPER
from nodescout.core.errors import NodeScoutError, require
from nodescout.models.filter_network import FILTER_NETWORKS
from nodescout.models.gate_network import GateNetwork
from nodescout.models.patch_network import build_network
from nodescout.models.saved import FILTER, GATE, PATCH, WEIGHTS, Model, NetworkFiles
from nodescout.models.scout_network import ScoutNetwork
from nodescout.models.spec import IMPORTED, OWN


def weight_files(state: Mapping[str, Tensor]) -> NetworkFiles:
    return {
        WEIGHTS: safetensors.torch.save({name: value.cpu().contiguous() for name, value in state.items()})
    }


def load_weights(network: nn.Module, model: Model, name: str) -> None:
    try:
        network.load_state_dict(safetensors.torch.load(model.networks[name][WEIGHTS]))
    except (RuntimeError, safetensors.SafetensorError):
        raise NodeScoutError(f"The weights in {model.path} do not fit this network.") from None


def torch_network(model: Model, name: str = PATCH) -> nn.Module:
    """One of a model's networks, ready to score."""
    network = {PATCH: _patch_network, GATE: _gate_network, FILTER: _filter_network}[name](model)
    load_weights(network, model, name)
    return (network.folded() if isinstance(network, ScoutNetwork | GateNetwork) else network).eval()


def _gate_network(model: Model) -> nn.Module:
    return GateNetwork(model.spec)


def _filter_network(model: Model) -> nn.Module:
    return FILTER_NETWORKS[model.stages[FILTER].state.get("network", PAPER)]()


def _patch_network(model: Model) -> nn.Module:
    if model.own_network:
        return model.own_network
    architecture = model.spec.architecture
    require(architecture["name"] != IMPORTED, f"{model.path} was imported, so it runs only with OpenVINO.")
    require(
        architecture["name"] != OWN,
        f"{model.path} has the network {architecture.get('target')}, and a model file never runs code. "
        "It runs with OpenVINO once it is exported. To export it, pass the model= it was trained with.",
    )
    return build_network(model.spec)
