"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each matrix's gradient covariances.

Neighbouring pixels are so alike that plain Adam is slow to learn the fine differences between
them; turning the basis whitens them.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.9, 0.98
_STEPS_PER_LOOK, _STEPS_PER_TURN = 2, 20  # at the covariances, and of the bases
_DECAY = 0.1  # without it, weights random-walk far in the directions that the data leave free


class Soap:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._parameters = [parameter for parameter in parameters if parameter.numel()]
        self.state: list[dict[str, Any]] = [{} for _ in self._parameters]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for parameter, state in zip(self._parameters, self.state, strict=True):
            assert parameter.grad is not None
            direction = _direction(parameter.grad.reshape(len(parameter), -1), state)
            parameter.mul_(1 - rate * _DECAY).sub_(direction.view_as(parameter), alpha=rate)


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        rows, columns = gradient @ gradient.T, gradient.T @ gradient
        # A gradient is diagonal in its own basis, so the first one only sets that basis.
        zero = torch.zeros_like(gradient)
        bases = [torch.linalg.eigh(side.double())[1].flip(1).float() for side in (rows, columns)]
        state.update(steps=0, mean=zero, square=zero.clone(), sides=[rows, columns], bases=bases)
        return zero

    steps = state["steps"] = state["steps"] + 1
    left, right = state["bases"]
    state["mean"].lerp_(gradient, 1 - _MOMENTUM)
    turned, mean = left.T @ torch.stack([gradient, state["mean"]]) @ right
    spread = (state["square"].lerp_(turned**2, 1 - _MEMORY) / (1 - _MEMORY**steps)).sqrt_()
    direction: Tensor = left @ (mean / (spread + 1e-10)) @ right.T / (1 - _MOMENTUM**steps)

    if steps % _STEPS_PER_LOOK and steps >= 10:
        return direction
    for axis, latest in enumerate((gradient, gradient.T)):
        side = state["sides"][axis].addmm_(latest, latest.T, beta=_MEMORY)
        if steps % _STEPS_PER_TURN == 0 or steps < 10:
            # One round of power iteration, with the strongest directions kept first.
            basis = state["bases"][axis]
            moved = side @ basis
            order = (moved * basis).sum(0).argsort(descending=True)
            state["square"] = state["square"].index_select(axis, order)
            state["bases"][axis] = torch.linalg.qr(moved[:, order])[0]
    return direction
