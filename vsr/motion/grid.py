"""Places in the units of `grid_sample`, which run from -1 to 1 whatever a frame's size."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F


def sample(x: Tensor, places: Tensor, mode: str = "bilinear") -> Tensor:
    return F.grid_sample(x, places.permute(0, 2, 3, 1), mode, "border", align_corners=False)


def half_size(like: Tensor) -> Tensor:
    """The pixels to a unit, across and down."""
    return _grid_of(*like.shape[-2:], like.device)[0]


def identity(like: Tensor) -> Tensor:
    return _grid_of(*like.shape[-2:], like.device)[1]


@lru_cache(maxsize=64)
@torch.inference_mode(False)  # training may get the same grid later
def _grid_of(height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    y, x = ((2 * torch.arange(n, device=device) + 1) / n - 1 for n in (height, width))
    half = x.new_tensor([width / 2, height / 2]).view(1, 2, 1, 1)
    return half, torch.stack(torch.meshgrid(x, y, indexing="xy"))[None]
