"""What the deinterlacer is trained on, and toward."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from vsr.degradation.model import LEAST_COMPRESSION, Compressor
from vsr.filters import smooth
from vsr.models import phases
from vsr.models.base import Lesson, deal
from vsr.models.deinterlacer import FIELDS, Deinterlacer
from vsr.training.corpus import Corpus
from vsr.training.pairs import random_degradation

_SIDE_PX, _CLIP_FIELDS, _CLIPS_AT_ONCE, _STEP_FIELDS = 80, 10, 48, 16
_CUT_SHARE, _END_SHARE, _STILL_SHARE = 0.1, 0.04, 0.08


def deinterlacer_lessons(
    corpus: Corpus, compress: Compressor, rng: np.random.Generator
) -> Iterator[Lesson]:
    while True:
        clips = [corpus.clip(_CLIP_FIELDS, _SIDE_PX, rng, 0.05) for _ in range(_CLIPS_AT_ONCE)]
        examples: list[tuple[Tensor, Tensor]] = []
        for clip, other in zip(clips, [*clips[1:], clips[0]], strict=True):
            if rng.random() < _STILL_SHARE:
                clip = clip[:1].expand_as(clip)
            elif rng.random() < _CUT_SHARE:
                cut = int(rng.integers(2, _CLIP_FIELDS - 1))
                clip = torch.cat([clip[:cut], other[cut:]])
            examples += _examples(clip, compress, rng)
        fields, missing = map(torch.stack, zip(*examples, strict=True))
        yield from deal({"fields": fields, "missing": missing}, _STEP_FIELDS, rng)


def _examples(
    clip: Tensor, compress: Compressor, rng: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    clip = torch.lerp(clip, smooth(clip[None])[0], max(0.0, rng.uniform(-1, 1)))
    damage = random_degradation(rng)
    noise = torch.from_numpy(rng.standard_normal(clip.shape, np.float32)).to(clip.device)
    seen = (clip + noise * damage.noise * 0.7).round().clamp(0, 255)
    fields = torch.stack([frame[time % 2 :: 2] for time, frame in enumerate(seen)])
    if damage.compression >= LEAST_COMPRESSION:
        # A frame's two fields, side by side, are coded apart as field pictures are.
        frames = torch.cat([fields[::2], fields[1::2]], 2).byte().cpu().numpy()
        coded = torch.from_numpy(compress(frames, damage.compression * 0.7, rng)).to(fields)
        fields = torch.stack(coded.chunk(2, 2), 1).flatten(0, 1)
    for first in range(_CLIP_FIELDS - FIELDS + 1):
        time = first + FIELDS // 2
        window, missing = fields[first : first + FIELDS], clip[time, None, 1 - time % 2 :: 2]
        if rng.random() < _END_SHARE:
            # At a title's ends, the fields on one side stand in for those on the other.
            window = window[[[4, 3, 2, 3, 4], [4, 1, 2, 3, 4]][rng.integers(2)]]
            window = window.flip(0) if rng.random() < 0.5 else window
        yield (window.flip(1), missing.flip(1)) if time % 2 else (window, missing)


def deinterlacer_losses(deinterlacer: Deinterlacer, lesson: Lesson) -> dict[str, Tensor]:
    lines = deinterlacer(lesson["fields"] / phases.LEVEL)
    return {"lines": phases.log_error(lines, lesson["missing"] / phases.LEVEL)}
