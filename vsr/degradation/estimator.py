"""A small network that reads blur, noise and compression off tiles of footage."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from vsr.degradation.kernels import RESAMPLERS
from vsr.degradation.model import Estimate
from vsr.degradation.tiles import FEATURES, tile_features

_ENOUGH_TILES = 40
_SLIGHT_BLUR = 0.2, 0.4  # the sum of both axes' variances, in input pixels squared


@dataclass(frozen=True)
class EstimatorShape:
    width: int = 192
    heads: int = 6


class Reading(NamedTuple):
    """The fields of `Estimate`, for a batch."""

    covariance: Tensor
    blend: Tensor
    noise: Tensor
    compression: Tensor


class Estimator(nn.Module):
    """Pools tiles by attention: the sharpest tell the blur, and the flattest the noise.

    A plain average would take a defocused background for blur, and oversharpen the subject.
    """

    def __init__(self, shape: EstimatorShape) -> None:
        super().__init__()
        self.shape = shape
        width = shape.width
        self.per_tile = nn.Sequential(
            nn.Linear(FEATURES, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, width + shape.heads),
        )
        self.conclude = nn.Sequential(
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, 3 + len(RESAMPLERS) + 2),
        )

    def forward(self, features: Tensor) -> Reading:
        """Read a batch of sets of tiles, (B, N, FEATURES)."""
        heads = self.shape.heads
        votes, trust = self.per_tile(features).split([self.shape.width, heads], 2)
        # Bounded, so that among thousands of tiles no odd one decides alone.
        weights = (4 * torch.tanh(trust / 4)).softmax(1)
        pooled = (votes.unflatten(2, (heads, -1)) * weights[..., None]).sum(1).flatten(1)
        root, blend, levels = self.conclude(pooled).split([3, len(RESAMPLERS), 2], 1)
        a, b, c = ((root + root.new_tensor([0.8, 0, 0.8])) / 2).unbind(1)
        covariance = torch.stack([a * a + b * b, b * (a + c), b * b + c * c], 1)
        noise, compression = nn.functional.softplus(levels * 2).unbind(1)
        return Reading(covariance, blend.softmax(1), noise, compression)

    @torch.no_grad()
    def estimate(self, tiles: Tensor) -> Estimate:
        """The degradation that tiles (N, TILE_PX, TILE_PX) have in common."""
        device = next(self.parameters()).device
        covariance, blend, noise, compression = (
            field[0].tolist() for field in self(tile_features(tiles.to(device))[None])
        )
        return _cautious(Estimate(tuple(covariance), tuple(blend), noise, compression), len(tiles))


def _cautious(reading: Estimate, tiles: int) -> Estimate:
    """Undo less where a reading may be mistaken, since too much would end below Lanczos.

    A few tiles can look like anything. And in clean footage, a slight blur cannot be told from a
    scene that is soft.
    """
    evidence = min(1, tiles / _ENOUGH_TILES) ** 2
    spread = reading.covariance[0] + reading.covariance[2]
    damage = max(0, reading.noise + reading.compression - 1)
    trust = evidence * min(1, max(damage, float(np.interp(spread, _SLIGHT_BLUR, (0, 1)))))
    blend = dict(zip(RESAMPLERS, reading.blend, strict=True))
    blend["bicubic"] += blend["gaussian"] * (1 - trust)
    blend["gaussian"] *= trust
    return Estimate(
        tuple(entry * trust for entry in reading.covariance),
        tuple(blend.values()),
        reading.noise,
        reading.compression * evidence,
    )


def pull_toward(segment: Estimate, title: Estimate) -> Estimate:
    """Steady a segment's estimate by its title's, so that sharpness does not pump between shots.

    A shot that looks softer than its title is more likely out of focus than more degraded, and
    too much sharpening harms more than too little; so the pull is strong only in that direction.
    """

    def spread(estimate: Estimate) -> float:
        return estimate.covariance[0] + estimate.covariance[2]

    def mix(own: tuple[float, ...], other: tuple[float, ...], pull: float) -> tuple[float, ...]:
        return tuple((np.array(own) * (1 - pull) + np.array(other) * pull).tolist())

    blur_pull = 0.8 if spread(segment) > spread(title) else 0.2
    noise, compression = mix(
        (segment.noise, segment.compression), (title.noise, title.compression), 0.25
    )
    return Estimate(
        mix(segment.covariance, title.covariance, blur_pull),
        mix(segment.blend, title.blend, blur_pull),
        noise,
        compression,
    )
