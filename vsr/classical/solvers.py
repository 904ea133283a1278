"""Minimising sums of robust terms, by reweighted least squares and conjugate gradients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import torch
from torch import Tensor

from vsr import pulse
from vsr.differences import divergence, gradient


class Operator(Protocol):
    def __call__(self, x: Tensor, /) -> Tensor: ...

    def adjoint(self, y: Tensor, /) -> Tensor: ...


class Gradient:
    def __call__(self, x: Tensor) -> Tensor:
        return gradient(x)

    def adjoint(self, slopes: Tensor) -> Tensor:
        return divergence(slopes).neg_()


@dataclass(frozen=True)
class Term:
    """`weight` times (r² + `softness`²) to half the `power`, for r = `operator`(x) - `target`."""

    operator: Operator
    target: Tensor | float
    weight: Tensor | float
    softness: float
    power: float = 1
    is_isotropic: bool = False
    """Whether r is the length of a vector along the first axis."""

    def reweighted(self, residual: Tensor) -> Tensor:
        squares = residual.square()
        squares = reduce(torch.add, squares) if self.is_isotropic else squares
        return squares.add_(self.softness**2).pow_(self.power / 2 - 1) * self.weight


def minimise(x: Tensor, terms: Sequence[Term], rounds: int, steps: int) -> Tensor:
    """Improve `x` by `steps` of conjugate gradients in each of `rounds` of reweighting."""
    for _ in range(rounds):
        x = x + _correction(x, terms, steps)
    return x


def _correction(x: Tensor, terms: Sequence[Term], steps: int) -> Tensor:
    residuals = [term.target - term.operator(x) for term in terms]
    weights = [term.reweighted(own) for term, own in zip(terms, residuals, strict=True)]

    def pulled_back(values: list[Tensor]) -> Tensor:
        parts = zip(terms, values, weights, strict=True)
        return reduce(torch.add, (term.operator.adjoint(y.mul_(w)) for term, y, w in parts))

    def curvature(direction: Tensor) -> Tensor:
        return pulled_back([term.operator(direction) for term in terms])

    return _conjugate_gradients(curvature, pulled_back(residuals), steps)


def _conjugate_gradients(matrix: Callable[[Tensor], Tensor], rest: Tensor, steps: int) -> Tensor:
    def dot(a: Tensor, b: Tensor) -> Tensor:
        return torch.dot(a.flatten(), b.flatten()).clamp(min=1e-20)  # flat frames are solved

    x, direction, size = torch.zeros_like(rest), rest.clone(), dot(rest, rest)
    for _ in range(steps):
        response = matrix(direction)
        stride = size / dot(direction, response)
        x.addcmul_(direction, stride)
        rest.addcmul_(response, -stride)
        earlier, size = size, dot(rest, rest)
        direction = rest.addcmul(direction, size / earlier)
        pulse.beat()
    return x
