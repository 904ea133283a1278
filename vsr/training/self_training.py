"""Adapting a prior to the footage that it is about to upscale.

SLVSR takes the footage itself for the truth. That truth has the footage's blur and noise, and its
detail is `scale` times too fine. Here the truth is the prior's own upscale, reduced just enough to
hide its errors: clean, and near the real size, where a scene is most like itself.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.degradation.model import Compressor, Degradation
from vsr.models.base import Lesson, Trainable
from vsr.streaming import upscale_shot
from vsr.training.adam import Adam
from vsr.training.augment import augmented_clip, detailed_place
from vsr.training.loop import Schedule, fit
from vsr.training.pairs import make_pairs, sharp_side

RUN_FRAMES = 9
"""A shot of this many frames allows every dilation of time."""
_CLIP_FRAMES, _MAX_STRIDE, _AFFINE_SHARE = 5, 2, 0.25
_PATCH_PX, _MOST_PATCHES, _STEPS_PER_PATCH = 96, 40, 3
_REDUCTION = 0.85
_CROP_PX, _STEP_FRAMES, _CLIPS_AT_ONCE = 40, 10, 16
_FULL_RATE_STEPS = 24  # longer training goes slower, so that it strays no further from the prior
_KEPT = 0.5  # of the way from the prior to the trained weights


@dataclass(frozen=True)
class Adapted:
    model: Trainable
    losses: list[float]
    diverged: bool
    """If so, `model` is the one that training started from."""

    @classmethod
    def checked(cls, trained: Trainable, start: Trainable, losses: list[float]) -> "Adapted":
        finite = all(bool(weights.isfinite().all()) for weights in trained.parameters())
        diverged = not (finite and all(map(math.isfinite, losses)))
        return cls(start if diverged else trained, losses, diverged)


def self_train(
    prior: Trainable,
    shots: Sequence[Tensor],
    degradation: Degradation,
    steps: int,
    compress: Compressor,
    rng: np.random.Generator,
) -> Adapted:
    """Train a copy of `prior` on `shots` (T, H, W), degraded again by `degradation`."""
    model, scale = copy.deepcopy(prior), prior.scale
    patches = min(_MOST_PATCHES, max(len(shots), steps // _STEPS_PER_PATCH))
    truths = [_truth(prior, shots[n % len(shots)], degradation, rng) for n in range(patches)]

    def lessons() -> Iterator[Lesson]:
        side = sharp_side(_CROP_PX, scale)
        while True:
            sharp = [
                augmented_clip(truths[index], _CLIP_FRAMES, side, _MAX_STRIDE, _AFFINE_SHARE, rng)
                for index in rng.integers(len(truths), size=_CLIPS_AT_ONCE)
            ]
            same = degradation.repeated(len(sharp))
            pairs = make_pairs(torch.stack(sharp)[:, :, None], same, same, scale, compress, rng)
            yield from model.lessons(pairs, _STEP_FRAMES, rng, {})

    optimizer = Adam(model.parameters())
    rate = prior.self_training_rate * min(1, math.sqrt(_FULL_RATE_STEPS / steps))
    schedule = Schedule(steps, rate, warm_up_steps=3)
    losses = fit(model, model.losses, lessons(), optimizer.step, schedule.rates(range(steps)))
    with torch.no_grad():
        for trained, original in zip(model.parameters(), prior.parameters(), strict=True):
            trained.lerp_(original, 1 - _KEPT)
    return Adapted.checked(model, prior, losses)


def _truth(
    prior: Trainable, shot: Tensor, degradation: Degradation, rng: np.random.Generator
) -> Tensor:
    """A detailed patch of the shot, upscaled by the prior and then reduced."""
    place = detailed_place(shot[len(shot) // 2], _PATCH_PX / 2, 3, rng)
    x, y = np.maximum(place.astype(int) - _PATCH_PX // 2, 0)
    patch = shot[:, None, y : y + _PATCH_PX, x : x + _PATCH_PX].float()
    upscaled = torch.stack(list(upscale_shot(prior, patch, range(len(patch)), degradation)))
    return F.interpolate(upscaled, scale_factor=_REDUCTION, mode="bicubic", antialias=True)[:, 0]
