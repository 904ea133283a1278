"""What the network is trained on."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from vsr.degradation.model import Compressor, Degradation
from vsr.models.base import Lesson, Model, State, Trainable
from vsr.training.corpus import Corpus
from vsr.training.distillation import taught
from vsr.training.pairs import make_pairs, misjudged, random_degradation, sharp_side

_FRESH_CLIPS, _LASTING_CLIPS = 48, 12
_LASTING_FROM, _LASTING_FRAMES_PER_STEP = 0.46, 3
_SOFT_SHARE = 0.04


def cascade_lessons(
    model: Trainable,
    corpus: Corpus,
    compress: Compressor,
    progress: float,
    rng: np.random.Generator,
    teacher: Model | None = None,
) -> Iterator[Lesson]:
    """Endless steps for a training that is `progress` of the way through.

    Small crops teach fastest. Later, larger and longer clips teach what real frames and shots
    need: few edges, and a recurrence that has had time to settle.
    """
    side, frames = (40, 16) if progress < 0.3 else (48, 20) if progress < 0.7 else (56, 24)
    length = 8 if progress < 0.7 else 16

    def draw(count: int) -> tuple[Tensor, Degradation, Degradation]:
        size = sharp_side(side, model.scale)
        clips = torch.stack([corpus.clip(length, size, rng, _SOFT_SHARE) for _ in range(count)])
        actual = [random_degradation(rng) for _ in clips]
        told = [misjudged(estimate, rng) for estimate in actual]
        degradations = partial(Degradation.of, scale=model.scale, device=clips.device)
        return clips[:, :, None], degradations(actual), degradations(told)

    def fresh(size: int) -> Iterator[Lesson]:
        while True:
            pairs = make_pairs(*draw(_FRESH_CLIPS), model.scale, compress, rng)
            yield from model.lessons(taught(pairs, teacher), size, rng, {})

    def lasting(size: int) -> Iterator[Lesson]:
        """The same clips to and fro for hundreds of frames, many of them standing still.

        A network that sees only short clips adds the same detail again at every frame of a long,
        still shot, and loses decibels within seconds.
        """
        clips, actual, told = draw(_LASTING_CLIPS)
        clips[::2] = clips[::2, :1].clone()
        state: State = {}
        while True:
            clips = clips.flip(1)
            pairs = make_pairs(clips, actual, told, model.scale, compress, rng)
            yield from model.lessons(taught(pairs, teacher), size, rng, state)

    if progress < _LASTING_FROM:
        return fresh(frames)
    steps = zip(
        fresh(frames - _LASTING_FRAMES_PER_STEP), lasting(_LASTING_FRAMES_PER_STEP), strict=True
    )
    return ({name: torch.cat([one[name], other[name]]) for name in one} for one, other in steps)
