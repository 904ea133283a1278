"""Running a model on a window of frames of any size, in tiles where they are too large."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr import pulse
from vsr.degradation.model import Degradation
from vsr.models.base import Model, State
from vsr.runtime import thread_pool, using_threads

_SMALLEST_TILE_PX = 128 * 128
_MOST_LANES = 4


@dataclass(frozen=True)
class _Span:
    """A tile's extent along one axis: what the model is given, and what is kept of it."""

    given: slice
    kept: slice

    def places(self, scale: int) -> tuple[slice, slice]:
        """Where the kept part lies in the whole output, and in the tile's."""
        start, stop, origin = self.kept.start, self.kept.stop, self.given.start
        within = slice((start - origin) * scale, (stop - origin) * scale)
        return slice(start * scale, stop * scale), within


class TiledModel:
    """A model at work on one shot. Each tile has a recurrent state of its own."""

    def __init__(self, model: Model, degradation: Degradation, tile_px: int) -> None:
        self._model, self._degradation, self._tile_px = model, degradation, tile_px
        self._states: dict[int, State] = {}

    def upscale(self, frames: Tensor, wanted: range) -> deque[Tensor]:
        """The `wanted` frames of (T, C, H, W). Running out of memory leads to smaller tiles."""
        while True:
            try:
                return self._upscale(frames, wanted)
            except torch.OutOfMemoryError:
                self._tile_px = min(self._tile_px, frames[0, 0].numel()) // 2
                self._states = {}
                if self._tile_px < _SMALLEST_TILE_PX:
                    raise

    def _upscale(self, frames: Tensor, wanted: range) -> deque[Tensor]:
        needs, scale = self._model.needs, self._model.scale
        _, planes, height, width = frames.shape
        # A fresh state first runs over the earlier frames, so that its start does not show.
        warm_up = 0 if self._states else min(wanted.start, needs.lead_in)
        first = max(0, wanted.start - warm_up - needs.past)
        computed = range(wanted.start - warm_up - first, wanted.stop - first)
        tiles, threads = self._tiles(height, width), torch.get_num_threads()
        states = [self._states.setdefault(number, {}) for number in range(len(tiles))]

        def upscaled(rows: _Span, columns: _Span, state: State) -> Iterator[Tensor]:
            tile = frames[first:, :, rows.given, columns.given]
            below, beside = (-size % needs.size_multiple for size in tile.shape[2:])
            tile = F.pad(tile, (0, beside, 0, below), mode="replicate")[None]
            for picture in islice(
                self._model(tile, computed, self._degradation, state), warm_up, None
            ):
                pulse.beat()
                yield picture[0, :, rows.places(scale)[1], columns.places(scale)[1]]

        if len(tiles) == 1:
            return deque(upscaled(*tiles[0], states[0]))
        outputs = deque(frames.new_empty(planes, height * scale, width * scale) for _ in wanted)

        @torch.inference_mode()
        def fill(tile: tuple[_Span, _Span], state: State) -> None:
            rows, columns = (span.places(scale)[0] for span in tile)
            for output, kept in zip(outputs, upscaled(*tile, state), strict=True):
                output[:, rows, columns] = kept

        # A small network keeps one core busier than it does several. A GPU has no memory to spare.
        lanes = min(len(tiles), threads, _MOST_LANES) if frames.is_cpu else 1
        with using_threads(threads), thread_pool(lanes, threads // lanes) as pool:
            list(pool.map(fill, tiles, states))
        return outputs

    def _tiles(self, height: int, width: int) -> list[tuple[_Span, _Span]]:
        count = math.ceil(height * width / self._tile_px)
        down = min(count, max(1, round(math.sqrt(count * height / width))))
        return list(product(self._spans(height, down), self._spans(width, -(-count // down))))

    def _spans(self, size: int, count: int) -> list[_Span]:
        needs = self._model.needs
        step = math.ceil(size / count / needs.size_multiple) * needs.size_multiple
        return [
            _Span(
                slice(max(0, start - needs.halo_px), start + step + needs.halo_px),
                slice(start, min(size, start + step)),
            )
            for start in range(0, size, step)
        ]
