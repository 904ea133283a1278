"""Degraded and sharp clips, and the range of degradations that the priors learn."""

import math

import numpy as np
from torch import Tensor

from vsr.degradation.kernels import RESAMPLERS, kernel_side
from vsr.degradation.model import Compressor, Degradation, Estimate, blur_margin, degrade
from vsr.models.base import Pairs


def sharp_side(degraded_side: int, scale: int) -> int:
    """The size of a sharp clip that leaves `degraded_side` once blurring has used its margin."""
    return (degraded_side - 1) * scale + kernel_side(scale)


def make_pairs(
    sharp: Tensor,
    actual: Degradation,
    told: Degradation,
    scale: int,
    compress: Compressor,
    rng: np.random.Generator,
) -> Pairs:
    """Degrade sharp clips (B, T, C, H, W) by `actual`, for a model `told` something near it."""
    by_plane = sharp.transpose(1, 2).flatten(0, 1)
    degraded = degrade(by_plane, actual.repeated(sharp.shape[2]), scale, compress, rng)
    margin = blur_margin(actual.kernel, scale)
    inside = sharp[..., margin:-margin, margin:-margin]
    return Pairs(degraded.unflatten(0, (len(sharp), -1)).transpose(1, 2), inside, told)


def random_degradation(rng: np.random.Generator) -> Estimate:
    def log_uniform(low: float, high: float) -> float:
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    damage = rng.choice(["none", "noise", "codec", "both"], p=[0.46, 0.16, 0.31, 0.07])
    noise = log_uniform(1, 12 if damage == "noise" else 6) if damage in ("noise", "both") else 0.0
    compression = log_uniform(1.2, 7) if damage in ("codec", "both") else 0.0

    if rng.random() < 0.38:
        resampler, sigmas = rng.choice(RESAMPLERS, p=[0.13, 0.07, 0.6, 0.2]), np.zeros(2)
    else:
        resampler = rng.choice(RESAMPLERS, p=[0.1, 0.75, 0.1, 0.05])
        # Under noise or compression, little is left to recover from a wide blur.
        widest = 1.3 if damage == "none" or rng.random() < 0.3 else 0.65
        sigmas = rng.uniform(0.1, widest, 2)
        if rng.random() < 0.4:
            sigmas[1] = sigmas[0]
    angle = rng.uniform(0, math.pi)
    axes = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    blend = tuple(float(name == resampler) for name in RESAMPLERS)
    return Estimate(_entries((axes * sigmas) @ (axes * sigmas).T), blend, noise, compression)


def misjudged(actual: Estimate, rng: np.random.Generator) -> Estimate:
    """`actual` with errors like the estimator's, so that a model learns not to lean on it fully."""
    xx, xy, yy = actual.covariance
    doubt = 0.03 + 0.012 * min(5, actual.noise + actual.compression)
    stretch = np.eye(2) * (1 + rng.normal(0, doubt)) + rng.normal(0, doubt / 2, (2, 2))
    covariance = stretch @ np.array([[xx, xy], [xy, yy]]) @ stretch.T
    covariance += np.eye(2) * max(rng.laplace(0, 0.3 * doubt), -np.linalg.eigvalsh(covariance)[0])
    stray = 0.5 * rng.random() ** 3
    blend = (1 - stray) * np.array(actual.blend) + stray * rng.dirichlet([0.3] * len(RESAMPLERS))
    noise, compression = (
        level * math.exp(rng.normal(0, spread)) + rng.exponential(0.06)
        for level, spread in ((actual.noise, 0.1), (actual.compression, 0.2))
    )
    return Estimate(_entries(covariance), tuple(blend.tolist()), noise, compression)


def _entries(covariance: np.ndarray) -> tuple[float, ...]:
    return tuple(covariance[np.triu_indices(2)].tolist())
