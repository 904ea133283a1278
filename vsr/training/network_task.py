"""What the papers' networks are trained on, whether its truth is a corpus or the input itself."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from vsr.degradation.model import Compressor, Degradation
from vsr.models.base import Lesson, Model, Pairs, deal
from vsr.networks.base import Network
from vsr.training.distillation import taught
from vsr.training.pairs import make_pairs, sharp_side

# With crops of 32 or less, FlowNetS halves one pixel, for which oneDNN's gradients are garbage.
_CROP_PX, _CLIPS_AT_ONCE = 40, 32
_EPOCHS = 3  # making a clip and its guide costs about as much as learning from it

ClipSource = Callable[[int, int], Tensor]
"""Gives a sharp clip (T, C, H, W) of a length and a side."""


def draw_pairs(
    network: Network,
    source: ClipSource,
    degradations: Callable[[int], Degradation],
    compress: Compressor,
    rng: np.random.Generator,
) -> Pairs:
    length, side = network.frames + network.extra_frames, sharp_side(_CROP_PX, network.scale)
    sharp = torch.stack([source(length, side) for _ in range(_CLIPS_AT_ONCE)])
    degradation = degradations(_CLIPS_AT_ONCE)
    return make_pairs(sharp, degradation, degradation, network.scale, compress, rng)


def network_lessons(
    network: Network,
    draw: Callable[[], Pairs],
    size: int,
    rng: np.random.Generator,
    teacher: Model | None = None,
) -> Iterator[Lesson]:
    """Endless steps of `size` clips."""
    while True:
        pool = network.pool(taught(draw(), teacher))
        for _ in range(_EPOCHS):
            yield from deal(pool, size, rng)
