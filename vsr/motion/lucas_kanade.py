"""Optical flow by coarse-to-fine Lucas-Kanade, and warping by it.

A flow is (N, 2, h, w): x then y, in pixels of the frames that it was measured on, on a coarser
grid that covers them. It says where in the other frame each place of this frame is found.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.filters import halve, smooth
from vsr.motion import grid

SIZE_MULTIPLE = 4
"""Frames must be a multiple of this, which is also the spacing of the flow's grid."""
_COARSEST_PX = 12
_DAMPING = 0.3  # squared gradient below which a place keeps the coarser level's answer
_OUTLIER_VARIANCE = 40.0


def estimate_flow(frames: Tensor, precise: bool = True) -> Tensor:
    """For clips (T, B, H, W), the flow from each frame but the first to the one before it.

    The result has (T - 1) · B flows. Unless `precise`, it is not refined at full resolution.
    """
    clips = frames.shape[1]
    levels = [smooth(frames.flatten(0, 1)[:, None])]
    while len(levels) < 2 or min(levels[-1].shape[-2:]) >= 2 * _COARSEST_PX:
        halved = halve(levels[-1])
        levels.append(halved if len(levels) == 1 else smooth(halved))

    # Until the end, flow is in the units of `grid_sample`, which all levels share.
    flow = frames.new_zeros(len(levels[0]) - clips, 2, 1, 1)
    for depth, level in reversed(list(enumerate(levels))[not precise :]):
        rounds = (1, 2)[depth] if depth < 2 else 3
        flow = _refine(level[clips:], level[:-clips], flow, rounds, poolings=1 if depth else 2)
    return flow * grid.half_size(frames)


def dense_flow(frames: Tensor, others: Tensor) -> Tensor:
    """A flow for every pixel, from frames (N, 1, H, W) of any size to `others`."""
    height, width = frames.shape[-2:]
    padding = 0, -width % SIZE_MULTIPLE, 0, -height % SIZE_MULTIPLE
    pairs = F.pad(torch.stack([others[:, 0], frames[:, 0]]), padding, mode="replicate")
    return _resize(estimate_flow(pairs), pairs)[..., :height, :width]


def reverse_flow(flow: Tensor) -> Tensor:
    """The flow from the other frame back to this one, where motion is smooth."""
    unit = flow / (grid.half_size(flow) * SIZE_MULTIPLE)
    return -grid.sample(flow, grid.identity(flow) - unit)


def warp(frames: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """Move other frames (N, C, H, W), at any multiple of the flow's resolution, onto these."""
    unit = flow / (grid.half_size(flow) * SIZE_MULTIPLE)
    return grid.sample(frames, grid.identity(frames) + _resize(unit, frames), mode)


def warp_to_phases(pictures: Tensor, flow: Tensor, precise: bool = True) -> Tensor:
    """`warp` pictures (N, 1, 2 · H, 2 · W) into phases (N, 4, H, W); if `precise`, bicubically."""
    # A cell's four pixels move as one, so as channels they share the work of locating them.
    height, width = pictures.shape[2:]
    padded = F.pad(pictures, (1, 1, 1, 1), mode="replicate")[:, 0]
    cells = padded.unfold(1, height + 1, 1).unfold(2, width + 1, 1).flatten(1, 2)
    unit = flow / (grid.half_size(flow) * SIZE_MULTIPLE)
    places = _resize(unit, pictures[..., ::2, ::2])
    places = places.add_(grid.identity(places)).permute(0, 2, 3, 1)
    mode = "bicubic" if precise else "bilinear"
    return F.grid_sample(cells, places, mode, "border", align_corners=True)


def _refine(frames: Tensor, others: Tensor, flow: Tensor, rounds: int, poolings: int) -> Tensor:
    def per_cell(*products: Tensor) -> Tensor:
        pooled = []
        for product in products:
            for _ in range(poolings):
                product = halve(product)
            pooled.append(product)
        return torch.cat(pooled, 1)

    padded = F.pad(frames, (1, 1, 1, 1), mode="replicate")
    gx = (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]).mul_(0.5)
    gy = (padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]).mul_(0.5)
    structure = per_cell(gx * gx, gx * gy, gy * gy)
    xx, xy, yy = structure.split(1, 1)
    half, identity = grid.half_size(frames), grid.identity(frames)
    flow = _resize(flow, structure)
    for _ in range(rounds):
        error = grid.sample(others, _resize(flow, frames).add_(identity)).sub_(frames)
        ex, ey, mismatch = per_cell(gx * error, gy * error, error * error).split(1, 1)
        u, v = (flow * half).split(1, 1)
        # Cells vote for a whole flow, not for a correction, so that errors do not accumulate.
        votes = torch.cat([structure, xx * u + xy * v - ex, xy * u + yy * v - ey], 1)
        votes = smooth(votes / (1 + mismatch / _OUTLIER_VARIANCE))
        a, b, c, p, q = smooth(votes).split(1, 1)
        a, c, p, q = a + _DAMPING, c + _DAMPING, p + _DAMPING * u, q + _DAMPING * v
        flow = torch.cat([c * p - b * q, a * q - b * p], 1) / ((a * c - b * b) * half)
    return flow


def _resize(flow: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(flow, like.shape[-2:], mode="bilinear")
