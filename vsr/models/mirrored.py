"""Averaging a model over the four mirror images of its input, whose errors partly cancel."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from vsr.degradation.model import Degradation
from vsr.models.base import Model, State

_MIRRORS: dict[str, tuple[int, ...]] = {"as-is/": (), "x/": (-1,), "y/": (-2,), "xy/": (-1, -2)}


class Mirrored(Model):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, self.scale, self.needs = model, model.scale, model.needs

    def forward(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        total = frames.new_zeros(())
        for mirror, axes in _MIRRORS.items():
            own = {k.removeprefix(mirror): v for k, v in state.items() if k.startswith(mirror)}
            seen = replace(degradation, kernel=degradation.kernel.flip(axes))
            pictures = torch.stack(list(self.model(frames.flip(axes), wanted, seen, own)))
            total = pictures.flip(axes).add_(total)
            state.update({mirror + name: value for name, value in own.items()})
        return iter(total.div_(len(_MIRRORS)))
