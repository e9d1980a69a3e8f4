"""The large-margin Gaussian mixture loss (Wan et al. 2018), with identity covariance."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class LargeMarginGaussianMixture(nn.Module):
    def __init__(self, margin: float) -> None:
        super().__init__()
        self.margin = margin
        self.centres = nn.Parameter(torch.randn(2, 2))  # class, coordinate

    def forward(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """The classification term, with each sample's own distance stretched, plus the likelihood term."""
        distances = 0.5 * (outputs[:, None] - self.centres).square().sum(dim=2)
        own = functional.one_hot(labels, 2) * distances
        return functional.cross_entropy(-distances - self.margin * own, labels) + own.sum(dim=1).mean()
