"""The slide filter's networks. Each takes (batch, 64, 64) windows of scores, with 0 where there is none."""

import torch
from torch import Tensor, nn

from nodescout.aggregators.score_windows import NEIGHBOURS, PAPER, WINDOW_CELLS
from nodescout.models.patch_network import log_odds
from nodescout.models.sparse_maps import first_layer, pooled_layer

SCALES_CELLS = 3.0, 6.0, 12.0  # SDs of about 25, 50 and 100 um
MAX_SPARSE_SHARE = 0.02  # of the cells. With more scores, the plain layers are faster
GAIN = 30.0  # so that weights of about 1 are within a few hundred steps, at the patch models' learning rate


class FilterNetwork(nn.Module):
    name: str

    def logits(self, windows: Tensor) -> Tensor:
        """The result has the shape (batch, 2)."""
        raise NotImplementedError

    def forward(self, windows: Tensor) -> Tensor:
        return log_odds(self.logits(windows))


class PaperFilter(FilterNetwork):
    """Table 1 of the DMC paper."""

    name = PAPER

    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Conv2d(1, 32, 3, padding=1), nn.ReLU()]
        for inputs, outputs in (32, 32), (32, 48), (48, 64):
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]
        self.trunk = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.head = nn.Linear(64, 2)

    def logits(self, windows: Tensor) -> Tensor:
        windows = windows.to(self.head.weight.dtype)
        if torch.jit.is_tracing() or not windows.is_cpu or _scored_share(windows) > MAX_SPARSE_SHARE:
            return self.head(self.trunk(windows[:, None]))
        first, *later = (layer for layer in self.trunk if isinstance(layer, nn.Conv2d))
        with torch.autocast("cpu", enabled=False):  # small changes would be lost beside the background
            maps = first_layer(windows, first)
            for conv in later:
                maps = pooled_layer(maps, conv)
        return self.head(maps.means())


def _scored_share(windows: Tensor) -> float:
    return int(windows.count_nonzero()) / max(1, windows.numel())


class NeighbourFilter(FilterNetwork):
    """Corrects a point's own score by the mean scores around it, at three scales. Untrained, it changes none.

    The paper's network ends in an average over the window, so it cannot tell which score is the point's own,
    and takes a small lesion for a stray false alarm. Its sums also grow with the density of points.
    """

    name = NEIGHBOURS
    kernels: Tensor  # (cells, scales)
    offset: Tensor  # in log-odds: set after training, for the share of tumour that slides really have

    def __init__(self) -> None:
        super().__init__()
        along = (torch.arange(WINDOW_CELLS) - WINDOW_CELLS // 2).square()
        squared_distances = (along[:, None] + along).reshape(-1, 1)
        self.register_buffer("kernels", torch.exp(-squared_distances / (2 * torch.tensor(SCALES_CELLS) ** 2)))
        self.kernels[self.kernels < 1e-6] = 0  # numbers near the least float are slow to multiply
        self.register_buffer("offset", torch.zeros(()))
        self.head = nn.Linear(1 + len(SCALES_CELLS), 1)
        for weights in self.head.parameters():
            nn.init.zeros_(weights)

    def logits(self, windows: Tensor) -> Tensor:
        own, cells = windows[:, WINDOW_CELLS // 2, WINDOW_CELLS // 2, None], windows.flatten(1)
        # The point itself weighs 1, also if its score is exactly 0.
        means = cells @ self.kernels / ((cells != 0).to(cells.dtype) @ self.kernels).clamp(min=1)
        score = own + GAIN * self.head(torch.cat([own, means - own], dim=1)) + self.offset
        return torch.cat([-score, score], dim=1) / 2


FILTER_NETWORKS: dict[str, type[FilterNetwork]] = {PAPER: PaperFilter, NEIGHBOURS: NeighbourFilter}
