"""The scout: a fully convolutional network whose answer is the same however the tissue is turned.

No layer pads, so an output depends on its own 96 px window alone, wherever a large tile was cut.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from nodescout.core.errors import require
from nodescout.models.spec import SCOUT_VIEW, ModelSpec

LAYERS = (4, 2), (3, 2), (3, 1), (3, 2), (3, 1), (3, 1), (1, 1)  # kernel and stride
POOL_AFTER = 4
EARLY_LAYERS = POOL_AFTER + 2  # of the trunk, up to and with the pooling


class TurnedConv(nn.Module):
    """Convolution, batch norm and ReLU, with each filter used in every orientation (Cohen and Welling 2016).

    An orientation is a mirror image or not, then 0 to 3 quarter turns. Turning the input only reorders each
    filter's channels, so nothing has to be learnt twice, and inference costs what a plain layer does.
    """

    layout: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, orientations: int) -> None:
        super().__init__()
        self.stride, self.orientations = stride, orientations
        filters, fan_in = outputs // orientations, inputs * kernel**2
        self.weight = nn.Parameter(torch.randn(filters, fan_in) / fan_in**0.5)
        self.gain, self.shift = nn.Parameter(torch.ones(filters)), nn.Parameter(torch.zeros(filters))
        self.register_buffer("mean", torch.zeros(outputs))
        self.register_buffer("variance", torch.ones(outputs))
        places = torch.arange(filters * fan_in).view(filters, inputs, kernel, kernel)
        copies = [_oriented(places, number, orientations) for number in range(orientations)]
        layout = torch.stack(copies, 1).flatten(0, 1).permute(0, 2, 3, 1)
        self.shape = layout.shape  # channels last
        self.register_buffer("layout", layout.flatten(), persistent=False)

    def forward(self, maps: Tensor) -> Tensor:
        statistics = (self.mean, self.variance) if self.training else self._shared_statistics()
        maps = functional.conv2d(maps, self._kernels(), None, self.stride)
        gain, shift = (each.repeat_interleave(self.orientations) for each in (self.gain, self.shift))
        return functional.batch_norm(maps, *statistics, gain, shift, self.training, 0.05).relu_()

    def folded(self) -> nn.Module:
        """The same function as one plain convolution."""
        kernels, (mean, variance) = self._kernels(), self._shared_statistics()
        scale = self.gain.repeat_interleave(self.orientations) * (variance + 1e-5).rsqrt()
        bias = self.shift.repeat_interleave(self.orientations) - mean * scale
        return nn.Sequential(_conv(kernels * scale.view(-1, 1, 1, 1), bias, self.stride), nn.ReLU())

    def _kernels(self) -> Tensor:
        return self.weight.view(-1).index_select(0, self.layout).view(self.shape).permute(0, 3, 1, 2)

    def _shared_statistics(self) -> tuple[Tensor, Tensor]:
        mean, variance = (
            each.view(-1, self.orientations).mean(1).repeat_interleave(self.orientations)
            for each in (self.mean, self.variance)
        )
        return mean, variance


class ScoutNetwork(nn.Module):
    def __init__(self, spec: ModelSpec, pretrained: bool, widths: Sequence[int], orientations: int) -> None:
        super().__init__()
        require(spec.views == (SCOUT_VIEW,), "A scout has one view, of 96 px at 0.972 mpp.")
        require(
            orientations in (1, 4, 8)
            and len(widths) == len(LAYERS)
            and all(width > 0 and width % 8 == 0 for width in widths),
            f"A scout needs 1, 4 or 8 orientations, and {len(LAYERS)} widths that are multiples of 8.",
        )
        layers: list[nn.Module] = [
            TurnedConv(inputs, outputs, *shape, orientations)
            for inputs, outputs, shape in zip((3, *widths), widths, LAYERS, strict=False)
        ]
        layers.insert(POOL_AFTER + 1, nn.MaxPool2d(2))
        self.normalise, self.trunk = Normalise(spec), nn.Sequential(*layers)
        self.orientations, self.head = orientations, nn.Linear(widths[-1] // orientations, 2)

    def logits(self, pixels: Tensor) -> Tensor:
        """uint8 (batch, 1, height, width, 3) to (batch, rows, columns, 2), with a row every 16 px."""
        return self.logits_of(self.features(pixels))

    def features(self, pixels: Tensor) -> Tensor:
        """What the early layers make of the pixels: (batch, channels, 4, 4) for one view."""
        return self.trunk[:EARLY_LAYERS](self.normalise(pixels))

    def logits_of(self, features: Tensor) -> Tensor:
        maps = functional.avg_pool2d(self.trunk[EARLY_LAYERS:](features), 2, 1).permute(0, 2, 3, 1)
        return self.head(maps.unflatten(3, (-1, self.orientations)).mean(4))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.logits(pixels).diff().squeeze(3)

    @torch.no_grad()
    def folded(self) -> nn.Module:
        """The same scores from plain convolutions, which is what engines run."""
        weight = self.head.weight.diff(dim=0).repeat_interleave(self.orientations, 1) / self.orientations
        head = _conv(weight[..., None, None].expand(-1, -1, 2, 2) / 4, self.head.bias.diff(), 1)
        layers = [layer.folded() if isinstance(layer, TurnedConv) else layer for layer in self.trunk]
        return nn.Sequential(self.normalise, *layers, head)


class Normalise(nn.Module):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.mean, self.scale = 255 * spec.mean[0], 1 / (255 * spec.std[0])

    def forward(self, pixels: Tensor) -> Tensor:
        # Not in place: OpenVINO would then reorder and quantise every tile three times.
        return (pixels.squeeze(1).permute(0, 3, 1, 2).float() - self.mean) * self.scale


def _oriented(kernels: Tensor, number: int, orientations: int) -> Tensor:
    mirror, turns = divmod(number, 4)
    if kernels.shape[1] % orientations == 0:  # not the three colours: its inputs have orientations too
        order = [
            4 * (other // 4 ^ mirror) + (other - turns) * (-1 if mirror else 1) % 4
            for other in range(orientations)
        ]
        kernels = kernels.unflatten(1, (-1, orientations))[:, :, order].flatten(1, 2)
    return torch.rot90(kernels.flip(3) if mirror else kernels, turns, (2, 3))


def _conv(weight: Tensor, bias: Tensor, stride: int) -> nn.Conv2d:
    layer = nn.Conv2d(weight.shape[1], weight.shape[0], weight.shape[2], stride)
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer
