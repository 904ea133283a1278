"""Losses, on the papers' scale of 0 to 1. All leave out a crop's rim, which lacks its context."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vsr.scores import inside

LEVEL = 48.0
"""The 8-bit levels to a network's unit."""
RIM_SHARE = 10

Distance = Callable[[Tensor, Tensor], Tensor]


class Alignment(NamedTuple):
    flow: Tensor
    moved: Tensor
    target: Tensor


def trimmed(x: Tensor) -> Tensor:
    return inside(x, x.shape[-1] // RIM_SHARE)


def error(output: Tensor, truth: Tensor) -> Tensor:
    return trimmed(output - truth) * (LEVEL / 255)


def l1(output: Tensor, truth: Tensor) -> Tensor:
    return error(output, truth).abs().mean()


def mse(output: Tensor, truth: Tensor) -> Tensor:
    return error(output, truth).square().mean()


def charbonnier(output: Tensor, truth: Tensor) -> Tensor:
    return (error(output, truth).square() + 1e-6).sqrt().mean()


def huber(output: Tensor, truth: Tensor) -> Tensor:
    errors = error(output, truth)
    return torch.nn.functional.huber_loss(errors, torch.zeros_like(errors), delta=0.01)


def total_variation(x: Tensor) -> Tensor:
    return x.diff(dim=-1).abs().mean() + x.diff(dim=-2).abs().mean()


def huber_smoothness(flow: Tensor) -> Tensor:
    slopes = flow.diff(dim=-1)[..., 1:, :] ** 2 + flow.diff(dim=-2)[..., 1:] ** 2
    return (0.01 + slopes.sum(1)).sqrt().mean()


def flow_loss(alignment: Alignment, smoothness: float = 0.01) -> Tensor:
    return l1(alignment.moved, alignment.target) + smoothness * total_variation(alignment.flow)


def step_weighted(distance: Distance, steps: Sequence[Tensor], truth: Tensor) -> Tensor:
    """Each step of a recurrence predicts the same frame, and the later ones count for more."""
    weights = torch.linspace(0.5, 1, len(steps), device=truth.device)
    return torch.stack([distance(step, truth) for step in steps]) @ (weights / weights.sum())
