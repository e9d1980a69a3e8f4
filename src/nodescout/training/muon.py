"""Muon (Jordan et al. 2024): momentum whose update is made orthogonal. Small networks learn far sooner.

torch's own takes no convolution kernels, and works in bfloat16, which most CPUs only emulate.
"""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
QUINTIC = 3.4445, -4.775, 2.0315  # iterating it takes every singular value to about 1


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: list[nn.Parameter], learning_rate: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": learning_rate, "weight_decay": weight_decay})

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        if closure:
            closure()
        (group,) = self.param_groups
        with torch.no_grad():
            for weight in group["params"]:
                mean = self.state[weight].setdefault("mean", torch.zeros_like(weight))
                ahead = weight.grad.lerp(mean.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(orthogonalised(ahead.flatten(1)).view(weight.shape), alpha=group["lr"])


def orthogonalised(matrix: Tensor) -> Tensor:
    first, third, fifth = QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = first * matrix + (third * gram + fifth * gram @ gram) @ matrix
    return matrix
