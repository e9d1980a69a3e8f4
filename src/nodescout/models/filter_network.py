"""The slide filter: Table 1 of the DMC paper."""

from torch import Tensor, nn

from nodescout.models.patch_network import log_odds


class FilterNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers = [nn.Conv2d(1, 32, 3, padding=1), nn.ReLU()]
        for inputs, outputs in (32, 32), (32, 48), (48, 64):
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]
        self.trunk = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.head = nn.Linear(64, 2)

    def logits(self, windows: Tensor) -> Tensor:
        """(batch, 64, 64) scores around each point to (batch, 2)."""
        return self.head(self.trunk(windows[:, None].to(self.head.weight.dtype)))

    def forward(self, windows: Tensor) -> Tensor:
        return log_odds(self.logits(windows))
