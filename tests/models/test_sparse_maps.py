"""The paper's filter, where it skips the empty parts of its windows."""

import pytest
import torch

from nodescout.models.filter_network import PaperFilter


@pytest.mark.parametrize("share", [0, 0.002, 0.015])
def test_logits_and_gradients_are_those_of_the_plain_layers(share):
    torch.manual_seed(0)
    network = PaperFilter().double()
    windows = 5 * torch.randn(4, 64, 64).double() * (torch.rand(4, 64, 64) < share)
    if share:
        windows[0], windows[1, ::63, ::63] = 0, 3  # an empty one, and scores in the corners
    found, plain = network.logits(windows), network.head(network.trunk(windows[:, None]))
    torch.testing.assert_close(found, plain)
    gradients = [torch.autograd.grad(each.square().sum(), network.parameters()) for each in (found, plain)]
    torch.testing.assert_close(*gradients)
