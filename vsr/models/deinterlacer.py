"""Making a whole frame of one field, from the lines that its neighbours in time have."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.models import int8, phases
from vsr.models.layers import Network, Stack
from vsr.models.phases import LEVEL, MAX_DETAIL
from vsr.motion import lucas_kanade
from vsr.runtime import fast_dtype

FIELDS = 5
"""A field is seen with two before it and two after."""
_INPUT_LIMITS = [MAX_DETAIL] * 7 + [MAX_DETAIL / 2] * 4 + [1.0]


@dataclass(frozen=True)
class DeinterlacerShape:
    width: int = 32
    dilations: tuple[int, ...] = (1, 2, 1)


class Deinterlacer(nn.Module):
    """Chooses, pixel by pixel, among the lines around, those in place, and those moved along."""

    def __init__(self, shape: DeinterlacerShape) -> None:
        super().__init__()
        self.shape = shape
        self.stack = Stack(len(_INPUT_LIMITS), shape.width, 4, shape.dilations, experts=0)
        self._settled: Network | None = None

    def forward(self, fields: Tensor) -> Tensor:
        """The lines (N, 1, h, w) below those of the middle one of `fields` (N, FIELDS, h, w)."""
        network = self.stack.blended(fields.new_zeros(1, 0), fast_dtype(fields.device))
        return _missing_lines(network, fields)

    @torch.inference_mode()
    def frame(self, fields: Tensor, bottom: bool) -> Tensor:
        """Planes (C, 2 · h, w) at the instant of the middle one of `fields` (C, FIELDS, h, w)."""
        height, width = fields.shape[2:]
        fields = fields.flip(2) if bottom else fields
        below, beside = (-size % lucas_kanade.SIZE_MULTIPLE for size in (height, width))
        padded = F.pad(fields / LEVEL, (0, beside, 0, below), mode="replicate")
        self._settled = self._settled or self._settle(fields.device)
        missing = torch.cat([_missing_lines(self._settled, plane) for plane in padded.split(1)])
        lines = fields[:, FIELDS // 2], missing[:, 0, :height, :width] * LEVEL
        woven = torch.stack(lines, 2).flatten(1, 2)
        return woven.flip(1) if bottom else woven

    def _settle(self, device: torch.device) -> Network:
        card = phases.calibration_card(96)
        moving = [card.roll(time * time, 3)[..., time % 2 :: 2, :] for time in range(FIELDS)]
        rehearse = partial(_missing_lines, fields=torch.cat(moving, 1))
        return int8.quickest(self.stack, torch.zeros(1, 0, device=device), _INPUT_LIMITS, rehearse)


def _missing_lines(network: Network, fields: Tensor) -> Tensor:
    earliest, before, own, after, latest = fields.split(1, 1)
    between = (own + torch.cat([own[:, :, 1:], own[:, :, -1:]], 2)) / 2
    # The fields on either side hold the missing lines, and each moves half of the way.
    across = lucas_kanade.estimate_flow(torch.stack([before, after])[:, :, 0] * LEVEL)
    moved = [
        lucas_kanade.warp(field, across * share, mode)
        for field, share, mode in (
            (before, 0.5, "bicubic"),
            (after, -0.5, "bicubic"),
            (earliest, 1, "bilinear"),
            (latest, -1, "bilinear"),
        )
    ]
    # Vertical motion decides whether a neighbour's lines land on the missing ones or the known.
    landing = F.interpolate(torch.cos(torch.pi * across[:, 1:]), own.shape[2:], mode="bilinear")
    offers = torch.cat([(before + after) / 2, *moved[:2]], 1) - between
    signs = [own - phases.local_level(own), own - between, offers, before - after]
    signs += [moved[0] - moved[1], earliest - own, latest - own, moved[2] - own, moved[3] - own]
    inputs = torch.cat([*signs, landing], 1).to(fast_dtype(own.device))
    outputs = network(inputs)[0].float()
    # Clamped, a gate can open fully, so that a still picture comes back exactly.
    gates = (outputs[:, 1:] / 4 + 0.25).clamp(-0.25, 1)
    return between + (gates * offers).sum(1, keepdim=True) + outputs[:, :1] / 4
