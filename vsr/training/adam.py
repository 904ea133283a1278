"""Adam. `torch.optim` would import the compiler stack: a second, every run."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Adam:
    def __init__(
        self, parameters: Iterable[Tensor], momentum: float = 0.8, memory: float = 0.99
    ) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._momentum, self._memory = momentum, memory
        self.state: dict[str, Any] = {
            "means": [torch.zeros_like(parameter) for parameter in self._parameters],
            "squares": [torch.zeros_like(parameter) for parameter in self._parameters],
            "steps": 0,
        }

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self.state["steps"] += 1
        means, squares, steps = self.state.values()
        rate *= (1 - self._memory**steps) ** 0.5 / (1 - self._momentum**steps)
        for parameter, mean, square in zip(self._parameters, means, squares, strict=True):
            assert parameter.grad is not None
            mean.lerp_(parameter.grad, 1 - self._momentum)
            square.lerp_(parameter.grad.square(), 1 - self._memory)
            parameter.addcdiv_(mean, square.sqrt().add_(1e-9), value=-rate)
