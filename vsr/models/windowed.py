"""Models that make each frame from a fixed number of frames around it."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

FlowEstimator = Callable[[Tensor, Tensor], Tensor]
"""Gives the flow from frames (N, C, H, W) to others."""


def folded(indices: Tensor, count: int) -> Tensor:
    """Indices that turn back at the ends of `count` frames."""
    period = max(1, 2 * count - 2)
    return torch.minimum(indices % period, period - indices % period)


def window(frames: Tensor, index: int, length: int) -> Tensor:
    """`length` frames of (B, T, C, H, W), centred on one."""
    return frames[:, folded(torch.arange(length) + index - length // 2, frames.shape[1])]


def middle(clips: Tensor) -> Tensor:
    return clips[:, clips.shape[1] // 2]


def neighbours(clips: Tensor) -> Tensor:
    """All frames of (B, T, C, H, W) but the middle one."""
    half = clips.shape[1] // 2
    return torch.cat([clips[:, :half], clips[:, half + 1 :]], 1)


def pairs(clips: Tensor) -> tuple[Tensor, Tensor]:
    """The middle frame beside each of its neighbours, both as (B · (T - 1), C, H, W)."""
    others = neighbours(clips)
    return middle(clips)[:, None].expand_as(others).flatten(0, 1), others.flatten(0, 1)


def around(centre: Tensor, others: Tensor) -> Tensor:
    """Clips (B, T, C, H, W) again, from their middle frames and the second of `pairs`."""
    before, after = others.unflatten(0, (len(centre), -1)).chunk(2, 1)
    return torch.cat([before, centre[:, None], after], 1)


def bicubic(frames: Tensor, scale: int) -> Tensor:
    """Enlarge (..., H, W)."""
    planes = F.interpolate(frames.flatten(0, -3)[:, None], scale_factor=scale, mode="bicubic")
    return planes.view(*frames.shape[:-2], *planes.shape[-2:])
