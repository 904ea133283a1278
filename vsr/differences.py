"""Finite differences of planes (N, C, H, W). Results have those across, then those down."""

import torch
from torch import Tensor
from torch.nn import functional as F


def gradient(x: Tensor) -> Tensor:
    """Forward differences (2, N, C, H, W), which are zero at the far edges."""
    slopes = x.new_zeros(2, *x.shape)
    torch.sub(x[..., 1:], x[..., :-1], out=slopes[0, ..., :-1])
    torch.sub(x[..., 1:, :], x[..., :-1, :], out=slopes[1, ..., :-1, :])
    return slopes


def divergence(slopes: Tensor) -> Tensor:
    """The negative of `gradient`'s adjoint."""
    across, down = slopes
    total = across + down
    total[..., -1] -= across[..., -1]
    total[..., -1, :] -= down[..., -1, :]
    total[..., 1:] -= across[..., :-1]
    total[..., 1:, :] -= down[..., :-1, :]
    return total


def central_gradient(x: Tensor) -> Tensor:
    """Five-point derivatives (2, N, C, H, W)."""
    padded = F.pad(x, (2, 2, 2, 2), mode="replicate")

    def along(lines: Tensor, axis: int) -> Tensor:
        a, b, _, d, e = (lines.narrow(axis, start, x.shape[axis]) for start in range(5))
        return (a - e).add_(d - b, alpha=8).div_(12)

    return torch.stack([along(padded[..., 2:-2, :], -1), along(padded[..., 2:-2], -2)])
