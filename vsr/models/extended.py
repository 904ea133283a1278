"""×3 and ×4, from a model that doubles.

Nearly all the detail that can be recovered fits on the doubled grid, so one well-trained cascade
serves every scale. A small network takes each of its pictures the rest of the way.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.degradation.kernels import lanczos, tap_positions
from vsr.degradation.model import Degradation, pad_edges
from vsr.filters import interleave
from vsr.models import int8, phases
from vsr.models.base import Lesson, Model, Pairs, State, Trainable, deal
from vsr.models.layers import Network, Stack
from vsr.models.phases import LEVEL, MAX_DETAIL
from vsr.runtime import fast_dtype

_REACH = 2  # input pixels


@dataclass(frozen=True)
class ExtenderShape:
    scale: int
    width: int = 32
    dilations: tuple[int, ...] = (1, 2, 1, 2, 1)
    experts: int = 2


class Extender(nn.Module):
    interpolation: Tensor

    def __init__(self, shape: ExtenderShape) -> None:
        super().__init__()
        self.shape = shape
        self.choose_experts = phases.expert_chooser(shape.experts)
        self.stack = Stack(4, shape.width, shape.scale**2, shape.dilations, shape.experts)
        self.register_buffer("interpolation", _lanczos_from_doubled(shape.scale), persistent=False)

    def forward(self, doubled: Tensor, network: Network) -> Tensor:
        """The phases at the full scale of pictures (B, 1, 2 · H, 2 · W)."""
        given, dtype = F.pixel_unshuffle(doubled, 2), fast_dtype(doubled.device)
        padded = F.pixel_unshuffle(pad_edges(doubled, 2 * _REACH), 2)
        plain = F.conv2d(padded.contiguous(memory_format=torch.channels_last), self.interpolation)
        detail, _ = network((given - phases.local_level(given.mean(1, keepdim=True))).to(dtype))
        return plain.contiguous().add(detail, alpha=0.5)

    def quickest(self, facts: Tensor) -> Network:
        rehearse = partial(self, phases.calibration_card(96))
        return int8.quickest(self.stack, self.choose_experts(facts), [MAX_DETAIL] * 4, rehearse)


class Extended(Trainable):
    """Its lessons teach the extender alone."""

    def __init__(self, doubler: Model, extender: Extender) -> None:
        super().__init__()
        self.doubler, self.extender = doubler, extender
        self.scale, self.needs = extender.shape.scale, doubler.needs

    def forward(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        if "extender" not in state:
            state["extender"] = self.extender.quickest(phases.facts(degradation, self.scale))
        for doubled in self._doubled(frames, wanted, degradation, state):
            yield interleave(self.extender(doubled, state["extender"])).mul_(LEVEL)

    def lessons(
        self, pairs: Pairs, size: int, rng: np.random.Generator, state: State
    ) -> Iterator[Lesson]:
        wanted = range(pairs.degraded.shape[1])
        with torch.no_grad():
            doubled = torch.cat(list(self._doubled(pairs.degraded, wanted, pairs.degradation, {})))
        facts = phases.facts(pairs.degradation, self.scale).repeat(len(wanted), 1)
        sharp = phases.sharp_phases(pairs.sharp, self.scale)
        return deal({"doubled": doubled, "facts": facts, "sharp": sharp}, size, rng)

    def losses(self, lesson: Lesson) -> dict[str, Tensor]:
        blend = self.extender.choose_experts(lesson["facts"])
        network = self.extender.stack.blended(blend, fast_dtype(blend.device))
        extended = self.extender(lesson["doubled"], network)
        return {"final": phases.log_error(extended, lesson["sharp"])}

    def _doubled(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        seen = degradation.rescaled(self.scale, 2)
        return (picture / LEVEL for picture in self.doubler(frames, wanted, seen, state))


def _lanczos_from_doubled(scale: int) -> Tensor:
    """Weights (scale², 4, side, side) from the phases at ×2 to those at `scale`."""
    taps = lanczos(tap_positions(4 * _REACH + 2) - tap_positions(scale)[:, None] * 2 / scale)
    taps /= taps.sum(1, keepdim=True)
    return F.pixel_unshuffle((taps[:, None, :, None] * taps[:, None]).flatten(0, 1)[:, None], 2)
