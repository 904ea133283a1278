"""Adapting a prior to the footage that it is about to upscale."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vsr.degradation.model import Compressor, Estimate
from vsr.models.base import Lesson, Trainable
from vsr.training.augment import augmented_clip
from vsr.training.loop import Schedule, fit
from vsr.training.pairs import make_pairs, sharp_side

CLIP_FRAMES = 5
_CROP_PX, _STEP_FRAMES, _CLIPS_AT_ONCE = 40, 10, 16
_PEAK_RATE = 1e-4
_KEPT = 0.5  # of the way from the prior to the trained weights


@dataclass(frozen=True)
class Adapted:
    model: Trainable
    losses: list[float]
    diverged: bool
    """If so, `model` is the prior."""


def self_train(
    prior: Trainable,
    shots: Sequence[Tensor],
    estimate: Estimate,
    steps: int,
    compress: Compressor,
    rng: np.random.Generator,
) -> Adapted:
    """Train a copy of `prior` to restore `shots` (T, H, W) from their own degraded copies."""
    model, scale = copy.deepcopy(prior), prior.scale

    def lessons() -> Iterator[Lesson]:
        side = sharp_side(_CROP_PX, scale)
        while True:
            chosen = [shots[index] for index in rng.integers(len(shots), size=_CLIPS_AT_ONCE)]
            sharp = [augmented_clip(shot, CLIP_FRAMES, side, scale, 0.5, rng) for shot in chosen]
            same = [estimate] * len(sharp)
            pairs = make_pairs(torch.stack(sharp), same, same, scale, compress, rng)
            yield from model.lessons(pairs, _STEP_FRAMES, rng, {})

    optimizer = torch.optim.Adam(model.parameters(), betas=(0.8, 0.99), fused=True)
    schedule = Schedule(steps, _PEAK_RATE, warm_up_steps=3)
    losses = fit(model, model.losses, lessons(), optimizer, schedule, range(steps))
    with torch.no_grad():
        for trained, original in zip(model.parameters(), prior.parameters(), strict=True):
            trained.lerp_(original, 1 - _KEPT)
    finite = all(bool(weights.isfinite().all()) for weights in model.parameters())
    diverged = not (finite and all(map(math.isfinite, losses)))
    return Adapted(prior if diverged else model, losses, diverged)
