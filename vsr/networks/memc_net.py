"""MEMC-Net (Bao et al., 2019): flow and a kernel for each pixel move frames and their context."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle, pairs
from vsr.motion.align import ADAPTIVE_TAPS, adaptive_warp
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.estimators import FlowNetS, enlarged
from vsr.networks.parts.fusers import early_fusion
from vsr.networks.parts.layers import (
    Width,
    chain,
    conv,
    last,
    normed_relu,
    passing,
    residual_blocks,
)


class MemcNet(Network):
    planes, frames = 3, 7

    def build(self) -> None:
        width, context = self.n(128), self.n(64)
        self.flow, self.kernels = FlowNetS(3, self.n), _KernelNet(self.n)
        self.context = conv(3, context, 7, bias=False).requires_grad_(False)
        self.body = nn.Sequential(
            conv(7 * (3 + context) + 6 * (2 + len(ADAPTIVE_TAPS)), width, gain=2),
            residual_blocks(10, width),
            passing(width, width),
            last(width, 3),
        )

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        large = bicubic(clips, self.scale)
        centre, (own, others) = middle(large), pairs(large)
        flow, kernels = self.flow(own, others), self.kernels(torch.cat([own, others], 1))
        moved = adaptive_warp(others, flow, kernels)
        with torch.no_grad():
            contexts = early_fusion(
                self.context(centre), adaptive_warp(self.context(others), flow, kernels)
            )
        motion = torch.cat([flow, kernels], 1).unflatten(0, (len(clips), -1)).flatten(1, 2)
        picture = centre + self.body(torch.cat([early_fusion(centre, moved), contexts, motion], 1))
        return Prediction(picture, moved.unflatten(0, (len(clips), -1)).unbind(1))

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        moved = losses.charbonnier(torch.stack(list(made.drafts)), truth)
        return {"picture": losses.charbonnier(made.picture, truth), "warp": moved}


class _KernelNet(nn.Module):
    def __init__(self, n: Width) -> None:
        super().__init__()
        widths = [n(width) for width in (32, 64, 128, 256, 512)]
        self.encoders = nn.ModuleList(
            chain(*pair, act=normed_relu) for pair in pairwise([6, *widths])
        )
        rising = pairwise([widths[-1], *reversed(widths)])
        self.decoders = nn.ModuleList(chain(*pair) for pair in rising)
        self.head = last(widths[0], len(ADAPTIVE_TAPS))
        bilinear = torch.tensor([{*tap} <= {0, 1} for tap in ADAPTIVE_TAPS]).view(-1, 1, 1)
        self.register_buffer("bilinear", bilinear.float(), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for encode in self.encoders:
            skips.append(encode(features))
            features = F.max_pool2d(skips[-1], 2, ceil_mode=True)
        for decode, skip in zip(self.decoders, reversed(skips), strict=True):
            features = enlarged(decode(features), skip) + skip
        return self.head(features) / len(ADAPTIVE_TAPS) + self.bilinear
