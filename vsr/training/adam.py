"""Adam for self-training. `torch.optim` would import the compiler stack: a second, every run."""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.8, 0.99


class Adam:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._parameters = list(parameters)
        self._means = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self._parameters]
        self._steps = 0

    @torch.no_grad()
    def step(self, rate: float) -> None:
        self._steps += 1
        rate *= (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        for parameter, mean, square in zip(
            self._parameters, self._means, self._squares, strict=True
        ):
            assert parameter.grad is not None
            mean.lerp_(parameter.grad, 1 - _MOMENTUM)
            square.lerp_(parameter.grad.square(), 1 - _MEMORY)
            parameter.addcdiv_(mean, square.sqrt().add_(1e-9), value=-rate)
