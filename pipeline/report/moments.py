"""Choosing a few telling moments of a video from glimpses spread over it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedIOBase
from itertools import islice

import torch
from torch import Tensor

from pipeline.errors import BadSource
from pipeline.media.glance import shrink
from pipeline.media.reel import open_reel
from pipeline.media.stills import detail
from pipeline.settings import Settings

_GLIMPSES, _GLIMPSED_PX = 16, 40_000_000
_LEAST_DETAIL = 0.3  # of the median; below it lie fades and title cards


@dataclass(frozen=True)
class Glimpse:
    asked_s: float
    """Opening the source here finds it again."""
    time_s: float
    detail: float
    motion: float
    brightness: float
    thumbnail: Tensor


_REASONS: dict[str, Callable[[Glimpse], float]] = {
    "The most detail": lambda own: own.detail,
    "The most motion": lambda own: own.motion,
    "The darkest": lambda own: -own.brightness,
}


def telling_moments(
    reader: BufferedIOBase, settings: Settings, duration_s: float, pixels: int
) -> dict[str, Glimpse]:
    """By what makes each telling. A short or uniform video gives fewer."""
    count, glimpses = min(_GLIMPSES, max(4, _GLIMPSED_PX // pixels)), dict[float, Glimpse]()
    for number in range(count):
        with suppress(BadSource):
            glimpse = _glimpse(reader, settings, duration_s * (number + 0.5) / count)
            glimpses.setdefault(glimpse.time_s, glimpse)
    left = list(glimpses.values()) or [_glimpse(reader, settings, 0)]
    usual = float(torch.tensor([own.detail for own in left]).median())
    left, chosen = [own for own in left if own.detail >= _LEAST_DETAIL * usual], {}
    for why, measure in _REASONS.items():
        if left:
            best = chosen[why] = max(left, key=measure)
            left = [own for own in left if (own.thumbnail - best.thumbnail).abs().mean() > 4]
    return chosen


def _glimpse(reader: BufferedIOBase, settings: Settings, at_s: float) -> Glimpse:
    with open_reel(reader, settings, at_s) as reel:
        frames = list(islice(reel.frames, 2))
        first, last = (
            reel.picture(frames[end][1]).luma[:, *reel.shape.shown.slices] for end in (0, -1)
        )
    motion = (shrink(first[0], 64) - shrink(last[0], 64)).abs().mean()
    return Glimpse(
        at_s,
        frames[0][0],
        float(detail(first).mean()),
        float(motion),
        float(first.mean()),
        shrink(first[0], 8),
    )
