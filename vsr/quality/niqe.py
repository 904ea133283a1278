"""NIQE (Mittal, Soundararajan and Bovik, 2013): how far local statistics lie from pristine ones.

Lower is better.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.degradation.model import pad_edges
from vsr.quality.base import Scorer, ScorerShape

PRISTINE = Path(__file__).with_name("niqe.safetensors")
_BLOCK_PX, _FEATURES, _SHARP_SHARE = 96, 36, 0.75
_LUMA = torch.tensor([65.481, 128.553, 24.966])


class Niqe(Scorer):
    mean: Tensor
    covariance: Tensor

    def __init__(self, shape: ScorerShape, pretrained: bool = False) -> None:
        super().__init__()
        self.shape = shape
        self.mean = nn.Buffer(torch.zeros(_FEATURES).double())
        self.covariance = nn.Buffer(torch.eye(_FEATURES).double())

    def fit(self, lumas: Iterable[Tensor]) -> None:
        """To the sharpest blocks of pristine pictures (H, W), whose levels are 16 to 235."""
        kept = []
        for luma in lumas:
            features, sharpness = _features(luma)
            if len(features):
                kept.append(features[sharpness > _SHARP_SHARE * sharpness.max()])
        if sum(map(len, kept)) < 2 * _FEATURES:
            raise ValueError(f"has fewer than {2 * _FEATURES} sharp blocks of {_BLOCK_PX} pixels")
        self.mean, self.covariance = torch.cat(kept).mean(0), torch.cat(kept).T.cov()

    def score(self, picture: Tensor, reference: Tensor) -> float | None:
        features, _ = _features((16 + picture.permute(1, 2, 0) @ _LUMA.to(picture)).round())
        if len(features) < 2:
            return None
        gap, spread = features.mean(0) - self.mean, (features.T.cov() + self.covariance) / 2
        return float(gap @ torch.linalg.pinv(spread, hermitian=True) @ gap) ** 0.5


def _features(luma: Tensor) -> tuple[Tensor, Tensor]:
    """Of each block that is not flat, with its sharpness."""
    height, width = (side // _BLOCK_PX * _BLOCK_PX for side in luma.shape)
    if not height or not width:
        return luma.new_empty(0, _FEATURES), luma.new_empty(0)
    whole = luma[None, None, :height, :width].double()
    half = F.interpolate(whole, scale_factor=0.5, mode="bicubic", antialias=True)
    (fine, sharpness), (coarse, _) = _at_scale(whole, _BLOCK_PX), _at_scale(half, _BLOCK_PX // 2)
    features = torch.cat([fine, coarse], 1)
    is_sound = features.isfinite().all(1)
    return features[is_sound], sharpness[is_sound]


def _at_scale(luma: Tensor, side: int) -> tuple[Tensor, Tensor]:
    taps = (-((torch.arange(7).to(luma) - 3) ** 2) / (2 * (7 / 6) ** 2)).softmax(0).view(1, 1, 1, 7)
    mean, square = F.conv2d(F.conv2d(pad_edges(torch.cat([luma, luma**2]), 3), taps), taps.mT)
    deviation = (square - mean**2).abs().sqrt()
    centred = (luma[0] - mean).round(decimals=9)  # so that flat is exactly flat
    blocks, deviations = (
        plane[0].unfold(0, side, side).unfold(1, side, side).flatten(0, 1)
        for plane in (centred / (deviation + 1), deviation)
    )
    power, _, left, right = _asymmetric_gaussian(blocks)
    features = [power, (left + right) / 2]
    for shift in ((0, 1), (1, 0), (1, 1), (1, -1)):
        features += _asymmetric_gaussian(blocks * blocks.roll(shift, (1, 2)))
    return torch.stack(features, 1), deviations.mean((1, 2))


def _asymmetric_gaussian(blocks: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Its power, mean, and scales to the left and right, by matching moments."""
    values = blocks.flatten(1)
    left, right = (
        ((values**2 * side).sum(1) / side.sum(1)).sqrt() for side in (values < 0, values > 0)
    )
    skew, ratio = left / right, values.abs().mean(1) ** 2 / (values**2).mean(1)
    ratio = ratio * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    powers, first, second, third = _gamma_table().to(values.device)
    chosen = torch.searchsorted(second**2 / (first * third), ratio).clamp(max=len(powers) - 1)
    left, right = (side * (first / third)[chosen].sqrt() for side in (left, right))
    return powers[chosen], (right - left) * (second / first)[chosen], left, right


@cache
def _gamma_table() -> Tensor:
    powers = torch.arange(0.2, 10.001, 0.001, dtype=torch.float64)
    return torch.stack([powers, *(torch.lgamma(order / powers).exp() for order in (1, 2, 3))])
