"""ToSR (Zhang, Liu and Xiong, 2019): DUF-16L, with a loss on consecutive outputs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.degradation.kernels import tap_positions
from vsr.models.base import Lesson
from vsr.motion.align import warp
from vsr.motion.lucas_kanade import dense_flow
from vsr.networks.base import Network, Prediction, to_levels
from vsr.networks.parts import losses
from vsr.networks.parts.layers import chain, conv, last, normed_relu, over_time
from vsr.networks.parts.upsamplers import dynamic_filter

_FILTER_PX = 5


class ToSr(Network):
    planes, frames, extra_frames = 3, 7, 1

    def build(self) -> None:
        width, growth, phases = self.n(64), self.n(32), self.scale**2
        self.head = conv(3, width)
        self.units = nn.ModuleList(
            _DenseUnit(width + number * growth, growth, shortens=number >= 3) for number in range(6)
        )
        wide, wider, widest = self.n(256), self.n(512), width + 6 * growth
        self.neck = nn.Sequential(normed_relu(widest), chain(widest, wide))
        self.filters = nn.Sequential(
            chain(wide, wider, side=1), last(wider, _FILTER_PX**2 * phases, 1)
        )
        self.residual = nn.Sequential(
            chain(wide, wide, side=1), last(wide, 3 * phases, 1), nn.PixelShuffle(self.scale)
        )
        # The filters start as a narrow Gaussian about each output pixel.
        offsets = tap_positions(_FILTER_PX)[:, None] - tap_positions(self.scale) / self.scale
        distances = offsets[:, None, :, None] ** 2 + offsets[None, :, None, :] ** 2
        self.register_buffer("nearness", -3 * distances.reshape(-1, 1, 1), persistent=False)

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        """A training clip holds two windows, and gives both pictures as drafts."""
        features = over_time(self.head, clips)
        for unit in self.units:
            features = unit(features)
        centres = clips[:, 3:-3].flatten(0, 1)
        features = self.neck(features.flatten(0, 1))
        logits = self.filters(features) + self.nearness
        pictures = dynamic_filter(centres, logits, self.scale, _FILTER_PX) + self.residual(features)
        drafts = pictures.unflatten(0, (len(clips), -1)).unbind(1)
        return Prediction(drafts[-1], drafts)

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        (first, second), earlier = made.drafts, lesson["sharp"][:, 3]
        moved = warp(second, dense_flow(to_levels(earlier[:, :1]), to_levels(truth[:, :1])))
        return {
            "pictures": losses.huber(first, earlier) + losses.huber(second, truth),
            "steadiness": losses.huber(moved, first) + losses.huber(moved, earlier),
        }


class _DenseUnit(nn.Module):
    """Its 3×3×3 convolution is a 3×3 over three stacked frames, which is the same and faster."""

    def __init__(self, width: int, growth: int, shortens: bool) -> None:
        super().__init__()
        self.shortens = shortens
        self.mix = nn.Sequential(normed_relu(width), conv(width, width, 1), normed_relu(width))
        self.grow = conv(3 * width, growth)

    def forward(self, clips: Tensor) -> Tensor:
        mixed = over_time(self.mix, clips)
        if self.shortens:
            clips = clips[:, 1:-1]
        else:
            mixed = F.pad(mixed, (0, 0, 0, 0, 0, 0, 1, 1))
        stacked = torch.cat([mixed[:, :-2], mixed[:, 1:-1], mixed[:, 2:]], 2)
        return torch.cat([clips, over_time(self.grow, stacked)], 2)
