"""Convolutions of nearly empty windows, worked out only where they differ from an empty window's.

The slide filter's window holds some 30 scores in 4,096 cells. The results and gradients are those of the
plain layers, to within rounding, for a fifth of the arithmetic.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pad, relu


class SparseMaps(NamedTuple):
    """A batch of square feature maps: one that they all share, and the cells where each departs from it."""

    background: Tensor  # (1, channels, side, side)
    cells: Tensor  # (count, 3): sample, row and column
    changes: Tensor  # (count, channels)
    samples: int

    def means(self) -> Tensor:
        """Global average pooling, of the shape (samples, channels)."""
        sums = self.changes.new_zeros(self.samples, self.changes.shape[1])
        sums.index_add_(0, self.cells[:, 0], self.changes)
        return self.background.mean(dim=(2, 3)) + sums / self.background.shape[-1] ** 2


def first_layer(windows: Tensor, conv: nn.Conv2d) -> SparseMaps:
    """A padded 3 x 3 convolution of one channel, and a ReLU."""
    assert conv.bias is not None
    samples, side, _ = windows.shape
    padded = pad(windows, (1, 1, 1, 1))
    is_scored = padded != 0
    across = is_scored[..., :-2] | is_scored[..., 1:-1] | is_scored[..., 2:]
    cells = (across[:, :-2] | across[:, 1:-1] | across[:, 2:]).nonzero()
    around = padded.unfold(1, 3, 1).unfold(2, 3, 1)[cells.unbind(1)].flatten(1)
    empty = relu(conv.bias)
    changes = relu(torch.addmm(conv.bias, around, conv.weight.flatten(1).T)) - empty
    return SparseMaps(empty[None, :, None, None].expand(-1, -1, side, side), cells, changes, samples)


def pooled_layer(maps: SparseMaps, conv: nn.Conv2d) -> SparseMaps:
    """A padded 3 x 3 convolution, max pooling over blocks of 2 x 2, and a ReLU."""
    side, channels = maps.background.shape[-1] // 2, conv.out_channels
    blocks, targets = _reached_blocks(maps)
    places = blocks % side**2

    # A convolution is linear, so each change is spread over its nine neighbours and added to the background.
    convolved = conv(maps.background)
    by_block = convolved.reshape(channels, side, 2, side, 2).permute(1, 3, 2, 4, 0).reshape(side**2, -1)
    sums = by_block.index_select(0, places).view(-1, channels)
    spread = maps.changes @ conv.weight.permute(2, 3, 0, 1).flatten(0, 2).T
    sums.index_add_(0, targets, spread.view(-1, channels))
    pooled = max_pool2d(sums.view(-1, 2, 2, channels).permute(0, 3, 1, 2), 2).flatten(1)

    background = relu(max_pool2d(convolved, 2))
    changes = relu(pooled) - background[0].flatten(1).T.contiguous().index_select(0, places)
    cells = torch.stack([blocks // side**2, places // side, places % side], dim=1)
    return SparseMaps(background, cells[:-1], changes[:-1], maps.samples)


def _reached_blocks(maps: SparseMaps) -> tuple[Tensor, Tensor]:
    """The numbers of the 2 x 2 blocks that a kernel carries some change to, counted through the batch.

    Also, for each cell and each of the kernel's weights, which of those blocks' cells it lands on. The last
    block is a spare one, which takes what falls off the maps.
    """
    side = maps.background.shape[-1] // 2
    sample, row, column = maps.cells.T.contiguous()[..., None]
    reach = torch.tensor([1, 0, -1])
    row, column, spare = row + reach, column + reach, maps.samples * side**2
    down = torch.where((row < 0) | (row >= 2 * side), spare, (sample * side + row // 2) * side)
    across = torch.where((column < 0) | (column >= 2 * side), spare, column // 2)
    block = (down[:, :, None] + across[:, None]).clamp_(max=spare).flatten()
    corner = (2 * (row % 2))[:, :, None] + (column % 2)[:, None]
    is_reached = torch.zeros(spare + 1, dtype=torch.bool).index_fill_(0, block, True)
    is_reached[spare] = True
    first_cells = 4 * (is_reached.cumsum(0) - 1)
    return is_reached.nonzero()[:, 0], first_cells.index_select(0, block) + corner.flatten()
