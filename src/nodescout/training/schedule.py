"""The optimiser, and how its learning rate falls."""

from dataclasses import dataclass

import torch

from nodescout.errors import require


@dataclass(frozen=True)
class Schedule:
    name: str = "adam"
    learning_rate: float = 1e-3
    drop_every: int | None = None  # epochs between each fall to a tenth; None: once, half-way
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        require(self.name in ("adam", "sgd"), f"optimizer.name={self.name} is not adam or sgd.")
        require(self.learning_rate > 0, "optimizer.learning_rate must be above 0.")
        require(min(self.weight_decay, self.drop_every or 0) >= 0, "No optimizer.* setting may be negative.")

    def rate(self, epoch: int, epochs: int) -> float:
        return self.learning_rate / 10 ** (epoch // (self.drop_every or -(-epochs // 2)))

    def build(self, weights: list[torch.nn.Parameter]) -> torch.optim.Optimizer:
        if self.name == "sgd":
            return torch.optim.SGD(weights, self.learning_rate, momentum=0.9, weight_decay=self.weight_decay)
        return torch.optim.Adam(weights, self.learning_rate, weight_decay=self.weight_decay, foreach=True)
