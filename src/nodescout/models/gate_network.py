"""The gate: a cheap network that answers what a scout is asked, to show where the scout need not look."""

from torch import Tensor, nn

from nodescout.models.scout_network import Normalise, TurnedConv
from nodescout.models.spec import ModelSpec

# Width, kernel and stride. With the head they see the scout's 96 px, and step by its 16 px.
LAYERS = (32, 4, 4), (32, 4, 2), (32, 3, 1), (64, 3, 2), (64, 3, 1)
HEAD_KERNEL = 2


class GateNetwork(nn.Module):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        inputs = 3, *(width for width, _, _ in LAYERS)
        self.normalise = Normalise(spec)
        self.trunk = nn.Sequential(
            *(TurnedConv(each, *layer, 1) for each, layer in zip(inputs, LAYERS, strict=False))
        )
        self.head = nn.Conv2d(inputs[-1], 1, HEAD_KERNEL)

    def forward(self, pixels: Tensor) -> Tensor:
        """uint8 (batch, 1, height, width, 3) to log-odds of (batch, rows, columns)."""
        return self.head(self.trunk(self.normalise(pixels))).squeeze(1)

    def folded(self) -> nn.Module:
        """The same scores from plain convolutions, which is what engines run."""
        layers = [layer.folded() for layer in self.trunk if isinstance(layer, TurnedConv)]
        return nn.Sequential(self.normalise, *layers, self.head)
