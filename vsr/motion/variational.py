"""TV-L1, CLG-TV and Ce Liu's flow, on one coarse-to-fine scheme. Frames are on the 8-bit scale."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr import pulse
from vsr.differences import central_gradient, divergence, gradient
from vsr.filters import halve, smooth
from vsr.motion.align import resized_flow, warp

_COARSEST_PX, _WARPS = 10, 3
_STEP = 0.25


@dataclass(frozen=True)
class _Linearised:
    """The error that a flow near the present one would leave, in each channel."""

    frames: Tensor
    across: Tensor
    down: Tensor
    offset: Tensor

    def error(self, flow: Tensor) -> Tensor:
        return self.offset.addcmul(self.across, flow[:, :1]).addcmul_(self.down, flow[:, 1:])

    def products(self) -> list[Tensor]:
        """xx, xy, yy, xt and yt."""
        x, y, t = self.across, self.down, self.offset
        return [(a * b).sum(1, keepdim=True) for a, b in ((x, x), (x, y), (y, y), (x, t), (y, t))]


_Solver = Callable[[_Linearised, Tensor, Tensor], Tensor]
"""Improves a flow. It may keep dual variables, through a level, in its third argument."""


def tv_l1(frames: Tensor, others: Tensor, fidelity: float = 0.15) -> Tensor:
    """Zach, Pock and Bischof's. A lower `fidelity` gives a smoother flow."""
    return _coarse_to_fine(frames, others, partial(_solve_tv_l1, fidelity=fidelity))


def clg_tv(frames: Tensor, others: Tensor) -> Tensor:
    """Drulea and Nedevschi's, with a Gaussian window in place of their bilateral one."""
    return _coarse_to_fine(frames, others, _solve_clg_tv)


def ce_liu(frames: Tensor, others: Tensor) -> Tensor:
    """Charbonnier penalties on the error and on the flow's gradient."""
    return _coarse_to_fine(frames, others, _solve_charbonnier)


def papenberg(frames: Tensor, others: Tensor) -> Tensor:
    """`ce_liu`'s energy, with the picture's gradient held constant too."""
    frames, others = (torch.cat([x, *central_gradient(x)], 1) for x in (frames, others))
    return _coarse_to_fine(frames, others, _solve_charbonnier)


def _coarse_to_fine(frames: Tensor, others: Tensor, solve: _Solver) -> Tensor:
    levels = [(frames, others)]
    while min(levels[-1][0].shape[-2:]) >= 2 * _COARSEST_PX:
        levels.append((halve(smooth(levels[-1][0])), halve(smooth(levels[-1][1]))))
    flow = frames.new_zeros(len(frames), 2, 1, 1)
    for own, other in reversed(levels):
        flow = resized_flow(flow, own)
        slopes, dual = central_gradient(own), flow.new_zeros(2, *flow.shape)
        for _ in range(_WARPS):
            moved = warp(other, flow, "bicubic")
            across, down = central_gradient(moved).lerp_(slopes, 0.5)
            offset = moved - own - across * flow[:, :1] - down * flow[:, 1:]
            flow = _median(solve(_Linearised(own, across, down, offset), flow, dual))
        pulse.beat()
    return flow


def _solve_tv_l1(terms: _Linearised, flow: Tensor, dual: Tensor, fidelity: float) -> Tensor:
    coupling = 0.3
    slope = torch.cat([terms.across, terms.down], 1)
    steepness = terms.across**2 + terms.down**2 + 1e-6
    for _ in range(15):
        stride = (terms.error(flow) / steepness).clamp_(-fidelity * coupling, fidelity * coupling)
        flow = flow.addcmul(slope, stride, value=-1).add_(divergence(dual), alpha=coupling)
        change = gradient(flow).mul_(_STEP / coupling)
        length = change[0].square().addcmul_(change[1], change[1]).sqrt_()
        dual.add_(change).div_(length.add_(1))
    return flow


def _solve_clg_tv(terms: _Linearised, flow: Tensor, dual: Tensor) -> Tensor:
    coupling = 0.5
    weight = 2 * 2200 / 255**2 * coupling
    xx, xy, yy, xt, yt = (smooth(product) * weight for product in terms.products())
    inverse, pull = _Inverse(xx + 1, xy, yy + 1), torch.cat([xt, yt], 1)
    edges = gradient(terms.frames).abs_().div_(-255 / 5).exp_()
    floor = -edges
    for _ in range(10):
        flow = inverse(flow - pull).add_(divergence(dual), alpha=coupling)
        dual.add_(gradient(flow), alpha=_STEP / coupling).clamp_(floor, edges)
    return flow


def _solve_charbonnier(terms: _Linearised, flow: Tensor, dual: Tensor) -> Tensor:
    """One round of reweighting, then Jacobi's iteration, which unlike SOR runs in parallel."""
    trust = (terms.error(flow).square().sum(1, keepdim=True) + 1).rsqrt_()
    xx, xy, yy, xt, yt = (product * trust for product in terms.products())
    roughness = reduce(torch.add, gradient(flow).square_()).sum(1, keepdim=True)
    stiffness = (roughness + 0.01**2).rsqrt_() * 0.012 * 255
    padded = F.pad(stiffness, (1, 0, 1, 0), mode="replicate")
    bonds = 2 * stiffness + padded[..., :-1, 1:] + padded[..., 1:, :-1]
    inverse, pull = _Inverse(xx + bonds, xy, yy + bonds), torch.cat([xt, yt], 1)
    for _ in range(15):
        flow = inverse(divergence(gradient(flow).mul_(stiffness)).addcmul_(bonds, flow).sub_(pull))
    return flow


class _Inverse:
    """Of a symmetric 2×2 matrix at each pixel."""

    def __init__(self, xx: Tensor, xy: Tensor, yy: Tensor) -> None:
        determinant = xx * yy - xy * xy
        self._first = torch.cat([yy, -xy], 1) / determinant
        self._second = torch.cat([-xy, xx], 1) / determinant

    def __call__(self, vectors: Tensor) -> Tensor:
        return (self._first * vectors[:, :1]).addcmul_(self._second, vectors[:, 1:])


def _median(flow: Tensor) -> Tensor:
    """Of three neighbours across, then of three down."""
    flow = F.pad(flow, (1, 1, 1, 1), mode="replicate")
    for axis in (-1, -2):
        a, b, c = (flow.narrow(axis, start, flow.shape[axis] - 2) for start in range(3))
        flow = c.clamp(torch.minimum(a, b), torch.maximum(a, b))
    return flow
