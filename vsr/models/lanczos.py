"""Plain Lanczos-3 resampling: the baseline."""

from collections.abc import Iterator

from torch import Tensor

from vsr.degradation.model import Degradation
from vsr.filters import enlarge, fold_filter, lanczos_filter
from vsr.models.base import Model, Needs, State


class Lanczos(Model):
    needs = Needs(halo_px=4)
    weights: Tensor

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.register_buffer("weights", fold_filter(lanczos_filter(scale)))

    def forward(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        for index in wanted:
            yield enlarge(frames[:, index], self.weights)
