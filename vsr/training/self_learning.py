"""Training a network on the footage that it is about to upscale, as SLVSR does.

The footage is the truth, and the network learns to restore it from a copy that is degraded again.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from vsr.degradation.model import Compressor, Degradation
from vsr.models.base import Lesson
from vsr.models.windowed import middle
from vsr.networks.base import Network
from vsr.networks.parts.losses import mse
from vsr.training.adam import Adam
from vsr.training.augment import augmented_clip
from vsr.training.linear_fit import linear_fit_rates
from vsr.training.loop import Schedule, fit
from vsr.training.network_task import draw_pairs, network_lessons
from vsr.training.self_training import Adapted

_AFFINE_SHARE, _ZOOMS = 0.5, (1.0, 2.0)
_STEP_CLIPS, _WATCHED_CLIPS = 2, 8
_PRETRAINED_SHARE = 0.1  # of the rate


@dataclass(frozen=True)
class Method:
    steps: int
    is_pretrained: bool = False
    varies_time: bool = True
    """Whether clips are dilated and reversed."""


def self_learn(
    start: Network,
    shots: Sequence[Tensor],
    degradation: Degradation,
    method: Method,
    compress: Compressor,
    rng: np.random.Generator,
) -> Adapted:
    """Train a copy of `start` on `shots` (T, C, H, W)."""
    network, steps = copy.deepcopy(start), method.steps

    def clip(length: int, side: int) -> Tensor:
        shot, max_stride = shots[int(rng.integers(len(shots)))], network.scale * method.varies_time
        return augmented_clip(shot, length, side, max_stride, _AFFINE_SHARE, rng, _ZOOMS)

    draw = partial(draw_pairs, network, clip, degradation.repeated, compress, rng)
    rate = network.self_training_rate * (_PRETRAINED_SHARE if method.is_pretrained else 1)
    if network.stops_itself:
        watched = {name: rows[:_WATCHED_CLIPS] for name, rows in network.pool(draw()).items()}
        rates = islice(linear_fit_rates(rate, partial(_error, network, watched)), steps)
        optimizer = Adam(network.parameters(), 0.9, 0.999)
    else:
        rates = islice(Schedule(steps, rate, warm_up_steps=20).rates(range(steps)), steps)
        optimizer = Adam(network.parameters(), 0.9)
    lessons = network_lessons(network, draw, _STEP_CLIPS, rng)
    losses = fit(network, network.losses, lessons, optimizer.step, rates)
    return Adapted.checked(network, start, losses)


@torch.no_grad()
def _error(network: Network, lesson: Lesson) -> float:
    return float(
        mse(network.run(lesson["clips"], lesson["guide"]).picture, middle(lesson["sharp"]))
    )
