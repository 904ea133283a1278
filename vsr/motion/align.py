"""The aligners: ways to move frames (N, C, H, W) along a flow."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.motion import grid

ADAPTIVE_TAPS = list(product(range(-1, 3), repeat=2))


def warp(frames: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """Fetch each pixel from where `flow` points in `frames`. Their edges repeat."""
    flow = flow.nan_to_num()  # a diverged training's would crash PyTorch's backward pass
    return grid.sample(frames.float(), grid.identity(flow) + flow / grid.half_size(flow), mode)


def resized_flow(flow: Tensor, like: Tensor) -> Tensor:
    """The same motion, on the pixels of `like`."""
    unit = F.interpolate(flow / grid.half_size(flow), like.shape[-2:], mode="bilinear")
    return unit * grid.half_size(like)


class Splat:
    """Adds each pixel, bilinearly, to where `flow` points on a canvas `factor` times as large.

    What leaves the frame is lost, unless it is `kept_inside`: then this is `warp`'s adjoint.
    """

    def __init__(self, flow: Tensor, factor: int = 1, kept_inside: bool = False) -> None:
        self._size = flow.shape[2] * factor, flow.shape[3] * factor
        corner, share = _cell((_pixels(flow) + flow) * factor + (factor - 1) / 2)
        indices, weights = [], []
        for down, across in product(range(2), repeat=2):
            index, is_inside = _flat_index(corner, down, across, *self._size)
            weight = _corner_share(share, down, across)
            indices.append(index)
            weights.append(weight if kept_inside else weight * is_inside)
        self._corners = list(zip(indices, weights, strict=True))

    def __call__(self, frames: Tensor) -> Tensor:
        pixels = frames.float().flatten(2)
        canvas = pixels.new_zeros(*pixels.shape[:2], self._size[0] * self._size[1])
        for index, weight in self._corners:
            canvas.scatter_add_(2, index.expand_as(pixels), pixels * weight)
        return canvas.unflatten(2, self._size)


def adaptive_warp(frames: Tensor, flow: Tensor, kernels: Tensor) -> Tensor:
    """`warp` with a 4×4 kernel (N, 16, H, W) for each pixel. Its middle four at 1 give `warp`."""
    corner, share = _cell(_pixels(flow) + flow)
    pixels, taps = frames.flatten(2), kernels.float().flatten(2).split(1, 1)
    total = torch.zeros_like(pixels, dtype=torch.float32)
    for (down, across), tap in zip(ADAPTIVE_TAPS, taps, strict=True):
        index, _ = _flat_index(corner, down, across, *frames.shape[2:])
        weight = tap * _corner_share(share, down > 0, across > 0)
        total.addcmul_(pixels.gather(2, index.expand_as(pixels)), weight)
    return total.view(frames.shape)


def trilinear_warp(clips: Tensor, flow: Tensor) -> Tensor:
    """Sample clips (B, T, C, H, W) by a flow whose third channel is frames from their middle."""
    places = grid.identity(flow) + flow[:, :2] / grid.half_size(flow)
    places = torch.cat([places, flow[:, 2:] / (clips.shape[1] / 2)], 1).permute(0, 2, 3, 1)
    volume = clips.transpose(1, 2)
    return F.grid_sample(volume, places[:, None].nan_to_num(), "bilinear", "border", False)[:, :, 0]


def _pixels(like: Tensor) -> Tensor:
    y, x = (torch.arange(side, device=like.device) for side in like.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))[None]


def _cell(places: Tensor) -> tuple[Tensor, Tensor]:
    """The pixel above and left of each place, and how far beyond it the place lies."""
    places = places.flatten(2)
    corner = places.detach().floor()
    return corner.long(), places - corner


def _corner_share(share: Tensor, down: int, across: int) -> Tensor:
    x, y = share.split(1, 1)
    return (x if across else 1 - x) * (y if down else 1 - y)


def _flat_index(
    corner: Tensor, down: int, across: int, height: int, width: int
) -> tuple[Tensor, Tensor]:
    x, y = corner[:, :1] + across, corner[:, 1:] + down
    kept_x, kept_y = x.clamp(0, width - 1), y.clamp(0, height - 1)
    return kept_y * width + kept_x, (kept_x == x) & (kept_y == y)
