"""What the estimator sees of footage: statistics of small square tiles."""

import math
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

TILE_PX = 32
BLOCK_PX = 8
"""Frames should be cropped by multiples of this, so that tiles stay on a codec's grid."""
FEATURES = 16 * 9 + 82 + 8


def cut_tiles(frames: Tensor) -> Tensor:
    """Tiles (N, TILE_PX, TILE_PX) of frames (T, H, W), on the grid that codecs' blocks lie on."""
    for axis in (1, 2):
        while frames.shape[axis] < TILE_PX:
            frames = torch.cat([frames, frames.flip(axis)], axis)
    return frames.unfold(1, TILE_PX, TILE_PX).unfold(2, TILE_PX, TILE_PX).flatten(0, 2)


def sample_tiles(frames: Sequence[Tensor], most: int = 1200) -> Tensor:
    """An even sample of the tiles of frames (H, W), leaving out blank ones while others remain."""
    tiles = torch.cat([cut_tiles(frame[None]) for frame in frames])
    varied = tiles.amax((1, 2)) > tiles.amin((1, 2))
    if varied.any():
        tiles = tiles[varied]
    return tiles[torch.randperm(len(tiles), generator=torch.Generator().manual_seed(0))[:most]]


def tile_features(tiles: Tensor) -> Tensor:
    """(N, FEATURES), each roughly within ±2."""
    tiles = tiles.float()
    centred = tiles - tiles.mean((1, 2), keepdim=True)
    return torch.cat([_spectrum(centred), _edges(centred), _blocks(tiles)], 1)


def _spectrum(tiles: Tensor) -> Tensor:
    """Blur bends the power spectrum down, and noise puts a floor under it."""
    window = torch.hann_window(TILE_PX + 2, periodic=False, device=tiles.device)[1:-1]
    window = window[:, None] * window / window.square().sum()
    spectrum = torch.fft.rfft2(tiles * window)
    power = spectrum.real**2 + spectrum.imag**2
    pooled = F.avg_pool2d(power[:, None], 2, ceil_mode=True)
    return (pooled.flatten(1) + 0.02).log() / 3 - 0.5


def _edges(tiles: Tensor) -> Tensor:
    """Peaks of successive derivatives tell a sharp edge in a smooth scene from a blurred one."""
    norms = []
    for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1)):
        derivative = tiles if dx >= 0 else tiles.flip(2)
        for _ in range(4):
            height, width = derivative.shape[1:]
            shifted = derivative[:, : height - dy, : width - abs(dx)]
            derivative = derivative[:, dy:, abs(dx) :] - shifted
            norms += _norms(derivative)
    norms += [tiles.amax((1, 2)), -tiles.amin((1, 2))]
    mixed = tiles
    for _ in range(4):
        mixed = mixed.diff(dim=1).diff(dim=2) / 2
        norms += _norms(mixed)
    return (torch.stack(norms, 1) + 0.1).log() / 1.5 - 1


def _norms(derivative: Tensor) -> list[Tensor]:
    size = derivative.abs().flatten(1)
    return [size.sqrt().mean(1) ** 2, size.mean(1), size.square().mean(1).sqrt(), size.amax(1)]


def _blocks(tiles: Tensor) -> Tensor:
    """A codec leaves steps on its grid, and zeros among the coefficients of its blocks."""
    steps = tiles.diff(dim=1).abs().mean(2) + tiles.diff(dim=2).abs().mean(1) + 0.1
    typical = steps.mean(1)
    signs = [(steps[:, size - 1 :: size].mean(1) / typical).log() * 4 for size in (4, 8)]
    dct = _dct_matrix(tiles.device)
    for grid in (tiles, tiles[:, 2:-6, 2:-6]):
        coefficients = (dct @ grid.unfold(1, 8, 8).unfold(2, 8, 8) @ dct.T).abs().flatten(1)
        signs += [(coefficients < level).float().mean(1) * 4 - 2 for level in (0.4, 1.2, 4)]
    return torch.stack(signs, 1)


@cache
def _dct_matrix(device: torch.device) -> Tensor:
    index = torch.arange(8, device=device)
    return F.normalize(torch.cos(math.pi * index[:, None] * (index + 0.5) / 8), dim=1)
