"""Cutting training clips out of footage, with SLVSR's augmentation in space and time.

Footage is (T, H, W), or (T, C, H, W) with luma first.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.models.windowed import folded


def frame_indices(available: int, length: int, max_stride: int, rng: np.random.Generator) -> Tensor:
    """A run of frames, dilated and perhaps reversed; it turns back where the footage ends.

    A `max_stride` of 0 leaves time as it is.
    """
    longest = max(1, min(max_stride, (available - 1) // max(1, length - 1)))
    stride = int(rng.integers(1, longest + 1))
    first = int(rng.integers(max(1, available - stride * (length - 1))))
    indices = folded(first + stride * torch.arange(length), available)
    return indices.flip(0) if rng.random() < 0.5 and max_stride else indices


def quarter_turn(rng: np.random.Generator) -> np.ndarray:
    """One of the eight rotations and reflections that need no resampling."""
    return np.eye(2)[rng.permutation(2)] * rng.choice([-1, 1], 2)


def affine_map(rng: np.random.Generator, zoom_out: float, tilt: float = math.pi) -> np.ndarray:
    """A map from a crop's pixels to its footage's: any quarter turn, tilted, stretched, sheared."""
    angle = rng.uniform(-tilt, tilt)
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return zoom_out * turn @ (np.eye(2) + rng.normal(0, 0.02 * tilt, (2, 2))) @ quarter_turn(rng)


def detailed_place(frame: Tensor, reach: float, tries: int, rng: np.random.Generator) -> np.ndarray:
    """The (x, y) with the most detail among a few random ones, `reach` inside where it fits."""
    frame = frame[0] if frame.ndim == 3 else frame
    size = np.array(frame.shape[::-1])
    inset = np.minimum(size // 2, math.ceil(reach))
    places = rng.integers(inset, size - inset + 1, (tries, 2))

    def detail(place: np.ndarray) -> float:
        x, y = np.maximum(place - 32, 0)
        return float(frame[y : y + 64, x : x + 64].float().diff().square().sum())

    return max(places, key=detail).astype(float)


def crop(
    frames: Tensor,
    maps: np.ndarray,
    centres: np.ndarray,
    side: int,
    chosen: Tensor | slice = slice(None),
) -> Tensor:
    """Resample T `chosen` frames, or one, to `side` by maps (T, 2, 2) at centres (T, 2)."""
    size = np.array(frames.shape[:-3:-1])
    reach = np.abs(maps).sum(2).max() * side / 2 + 3
    low = np.clip(np.floor(centres.min(0) - reach), 0, size - 1).astype(int)
    high = np.clip(np.ceil(centres.max(0) + reach), low + 1, size).astype(int)
    region = frames[..., low[1] : high[1], low[0] : high[0]][chosen].float()
    extent = (high - low)[:, None]
    shifts = 2 * (centres - low)[:, :, None] / extent - 1
    theta = torch.from_numpy(np.concatenate([maps * side / extent, shifts], 2)).to(region)
    grid = F.affine_grid(theta, [len(maps), 1, side, side], align_corners=False)
    planes = region.reshape(len(region), -1, *region.shape[-2:]).expand(len(maps), -1, -1, -1)
    cropped = F.grid_sample(planes, grid, "bicubic", "reflection", align_corners=False)
    return cropped.view(len(maps), *frames.shape[1:-2], side, side)


def augmented_clip(
    shot: Tensor,
    length: int,
    side: int,
    max_stride: int,
    affine_share: float,
    rng: np.random.Generator,
    zooms: tuple[float, float] = (1.1, 1.5),
) -> Tensor:
    """A clip of `length` by `side` by `side` out of a shot, all its frames under one transform."""
    indices = frame_indices(len(shot), length, max_stride, rng)
    affine = rng.random() < affine_share
    matrix = affine_map(rng, rng.uniform(*zooms)) if affine else quarter_turn(rng)
    reach = np.abs(matrix).sum(1).max() * side / 2
    centre = detailed_place(shot[int(indices[length // 2])], reach, 3, rng)
    maps, centres = np.tile(matrix, (length, 1, 1)), np.tile(centre, (length, 1))
    return crop(shot, maps, centres, side, indices)
