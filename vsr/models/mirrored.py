"""Averaging a model with its mirror image in space and time, whose errors partly cancel its own."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from torch import Tensor

from vsr.degradation.model import Degradation
from vsr.models.base import Model, State

_LEAST_LEAD_IN = 3


class Mirrored(Model):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, self.scale = model, model.scale
        either_way = max(model.needs.past, model.needs.future, _LEAST_LEAD_IN)
        self.needs = replace(model.needs, past=either_way, future=either_way)

    def forward(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        # Backward in time there is no state to go on from, so the frames ahead are the lead-in.
        length = frames.shape[1]
        seen = replace(degradation, kernel=degradation.kernel.flip(-1))
        backward = self.model(frames.flip(1, -1), range(length - wanted.start), seen, {})
        mirrored = list(islice(backward, length - wanted.stop, None))
        for picture in self.model(frames, wanted, degradation, state):
            yield mirrored.pop().flip(-1).lerp_(picture, 0.5)
