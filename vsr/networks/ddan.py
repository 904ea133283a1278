"""DDAN (Li, Bai and Zhao, 2020): MMCNN's memory, then attention over channels and places."""

import torch
from torch import Tensor, nn

from vsr.motion.align import Splat
from vsr.networks.parts.estimators import Mct
from vsr.networks.parts.fusers import MultiMemoryBlock
from vsr.networks.parts.layers import (
    Residual,
    conv,
    last,
    over_time,
    passing,
    prelu,
    residual_blocks,
)
from vsr.networks.parts.upsamplers import shuffling
from vsr.networks.splatting import Splatting


class Ddan(Splatting):
    def build(self) -> None:
        width = self.n(64)
        self.flow = Mct(1, self.n, prelu, full_size=True)
        self.head = nn.Sequential(
            conv(2, width), residual_blocks(4, width, prelu), passing(width, width)
        )
        self.memory = nn.Sequential(*(MultiMemoryBlock(self.n) for _ in range(7)))
        self.groups = nn.ModuleList(
            Residual(*(_Attention(width) for _ in range(6)), conv(width, width, gain=0.1))
            for _ in range(6)
        )
        self.taps = nn.ModuleList(conv(width, width, 1, gain=0.4) for _ in self.groups)
        self.tail = nn.Sequential(
            passing(width, width), shuffling(width, width, self.scale, 3, True), last(width, 1)
        )

    def details(self, clips: Tensor, flows: Tensor) -> Tensor:
        moved = over_time(Splat(flows.flatten(0, 1)), clips)
        features = over_time(self.head, torch.cat([moved, clips - moved], 2))
        return over_time(self._attend, self.memory(features))

    def _attend(self, features: Tensor) -> Tensor:
        total = features.new_zeros(())
        for group, tap in zip(self.groups, self.taps, strict=True):
            features = group(features)
            total = total + tap(features)
        return self.tail(total)


class _Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(width, width), prelu(width), conv(width, width))
        self.channels = nn.Sequential(nn.Linear(width, 4), prelu(4), nn.Linear(4, width))
        self.places = nn.Sequential(
            conv(width, width, 1),
            nn.Conv2d(width, width, 3, padding=1, groups=width),
            conv(width, width, 1),
        )
        self.merge = conv(width, width, 1, gain=0.1)

    def forward(self, x: Tensor) -> Tensor:
        features = self.body(x)
        logits = self.channels(features.mean((2, 3)))[..., None, None] + self.places(features)
        return x + self.merge(features * logits.sigmoid())
