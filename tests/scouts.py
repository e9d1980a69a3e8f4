"""A small scout with random weights."""

import torch
from support import texture

from nodescout.models.gate_network import GateNetwork
from nodescout.models.patch_network import build_network
from nodescout.models.saved import PATCH, WEIGHTS, Model
from nodescout.models.weights import weight_files
from nodescout.training.gate import with_gate
from nodescout.training.model_configs import ScoutModel

SMALL_SCOUT_WIDTHS = [8, 8, 16, 16, 16, 32, 32]


def random_scout(orientations=4):
    torch.manual_seed(0)
    spec = ScoutModel(widths=SMALL_SCOUT_WIDTHS, orientations=orientations).spec()
    network = build_network(spec)
    for seed in range(30):  # statistics that differ between channels, as training leaves them
        network(torch.from_numpy(texture(160, 160, seed))[None, None])
    return spec, network.eval()


def random_gated_scout(level=-4.0):
    spec, network = random_scout()
    scout = Model(spec, {PATCH: weight_files(network.state_dict())})
    return with_gate(scout, weight_files(GateNetwork(spec).state_dict())[WEIGHTS], level)


class Redness(torch.nn.Module):
    """Stands in for a checker: how red the central 16 px of a view are."""

    def forward(self, pixels):
        return (pixels[:, 0, 40:56, 40:56, 0].float().mean((1, 2)) - 128) / 10
