"""Upscaling a shot of any length in bounded memory, a window of frames at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice

import torch
from torch import Tensor

from vsr.degradation.model import Degradation
from vsr.models.base import Model, Needs
from vsr.tiling import TiledModel

# Longer windows look ahead less often, but a window's features are all held at once.
_WINDOW_FRAMES, _SHORTEST_WINDOW, _WINDOW_PX = 25, 8, 40_000_000
_TILE_PX = {"cpu": 600_000, "cuda": 9_000_000}
_TILE_FLOATS, _LEAST_TILE_PX = {"cpu": 300e6, "cuda": 2e9}, 64 * 64


def upscale_shot(
    model: Model,
    frames: Iterable[Tensor],
    wanted: range,
    degradation: Degradation,
    tile_px: int | None = None,
) -> Iterator[Tensor]:
    """Yield the `wanted` ones of a shot's frames (C, H, W), upscaled. The others are context."""
    needs, source = model.needs, iter(frames)
    held = [next(source)]
    held_from = 0
    length = min(_WINDOW_FRAMES, max(_SHORTEST_WINDOW, _WINDOW_PX // held[0][0].numel()))
    tiled = TiledModel(model, degradation, tile_px or _tile_px(needs, held[0].device))
    for start in range(wanted.start, wanted.stop, length):
        stop = min(wanted.stop, start + length)
        is_near_end = wanted.stop - stop <= needs.lead_in
        ahead = max(needs.future, min(needs.lead_out, length) * is_near_end)
        held += islice(source, max(0, stop + ahead - held_from - len(held)))
        stale = max(0, start - needs.lead_in - needs.past - held_from)
        held, held_from = held[stale:], held_from + stale
        with torch.inference_mode():
            pictures = tiled.upscale(torch.stack(held), range(start - held_from, stop - held_from))
        while pictures:
            yield pictures.popleft()


def _tile_px(needs: Needs, device: torch.device) -> int:
    fitting = int(_TILE_FLOATS[device.type] / max(1, needs.floats_per_px))
    return min(_TILE_PX[device.type], max(_LEAST_TILE_PX, fitting))
