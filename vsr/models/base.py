"""The interface that streaming, tiling and training are written against."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from vsr.degradation.model import Degradation

State = dict[str, Any]
"""What a recurrent model carries from one window to the next. Empty at the start of a shot."""

Lesson = dict[str, Tensor]
"""The tensors of one training step, as a model's `lessons` hands them to its `losses`."""


@dataclass(frozen=True)
class Needs:
    planes: Literal["luma", "yuv"] = "luma"
    """With `yuv`, chroma arrives on luma's grid, as two more channels."""
    past: int = 0
    """Frames before the wanted ones that a window should hold."""
    future: int = 0
    """Frames after them."""
    lead_in: int = 0
    """Frames after which the state has forgotten where it started."""
    lead_out: int = 0
    """In place of `future`, where another run goes on from here and no state smooths the step."""
    size_multiple: int = 1
    halo_px: int = 0
    """Input pixels around a tile that hide its seam."""
    floats_per_px: int = 0
    """What it holds at once for each input pixel, where that calls for smaller tiles than usual."""


@dataclass(frozen=True)
class Pairs:
    """Training clips, with the degradation that a model is told of."""

    degraded: Tensor  # (B, T, C, H, W)
    sharp: Tensor  # (B, T, C, scale · H, scale · W)
    degradation: Degradation


class Model(nn.Module, ABC):
    scale: int
    needs: Needs

    @abstractmethod
    def forward(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        """Yield each `wanted` frame of a window (B, T, C, H, W), upscaled, and update `state`.

        A window never spans a cut, so at a shot's ends it holds less than `needs` asks for.
        """


class Trainable(Model):
    self_training_rate = 1e-3

    @abstractmethod
    def lessons(
        self, pairs: Pairs, size: int, rng: np.random.Generator, state: State
    ) -> Iterator[Lesson]:
        """Deal `pairs` into training steps of `size` frames, each frame at most once.

        Unless `state` is empty, the clips go on from it: their first frame was the last one then.
        """

    @abstractmethod
    def losses(self, lesson: Lesson) -> dict[str, Tensor]:
        """Named terms, already weighted: training minimises their sum."""


def deal(pool: Lesson, size: int, rng: np.random.Generator) -> Iterator[Lesson]:
    """Shuffle the rows of `pool` into lessons of `size`."""
    rows = next(iter(pool.values()))
    order = torch.from_numpy(rng.permutation(len(rows))).to(rows.device)
    for chosen in order[: max(size, len(order) // size * size)].split(size):
        yield {name: values[chosen] for name, values in pool.items()}
