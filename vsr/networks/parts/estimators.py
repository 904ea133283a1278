"""The learned flow estimators. Each gives the flow from frames to others, and starts at zero."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.motion.align import resized_flow, warp
from vsr.networks.parts.layers import (
    Activation,
    Width,
    chain,
    doubling,
    halving,
    last,
    leaky,
    normed_relu,
    relu,
)
from vsr.networks.parts.upsamplers import sub_pixel

MCT_MULTIPLE, FNET_MULTIPLE = 4, 8


def enlarged(x: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(x, like.shape[-2:], mode="bilinear")


def bounded(x: Tensor, reach: float) -> Tensor:
    """A tanh whose slope at zero is 1 whatever its reach, so that early steps stay small."""
    return torch.tanh(x.float() / reach) * reach


class Mct(nn.Module):
    """VESPCN's motion compensation transformer. DDAN adds a stage at `full_size`."""

    def __init__(
        self, planes: int, n: Width, act: Activation = relu, full_size: bool = False
    ) -> None:
        super().__init__()
        width, refined = n(24), 3 * planes + 2

        def halved(inputs: int, layers: int) -> list[nn.Module]:
            return [halving(inputs, width, 5, act), chain(*[width] * (layers + 1), act=act)]

        self.coarse = nn.Sequential(
            *halved(2 * planes, 1), *halved(width, 1), sub_pixel(width, 2, 4)
        )
        self.refiners = nn.ModuleList([nn.Sequential(*halved(refined, 3), sub_pixel(width, 2, 2))])
        if full_size:
            stage = chain(refined, *[n(32)] * 5, act=act)
            self.refiners.append(nn.Sequential(stage, last(n(32), 2)))

    def forward(self, frames: Tensor, others: Tensor) -> Tensor:
        flow = bounded(self.coarse(torch.cat([frames, others], 1)), 8)
        for refine in self.refiners:
            given = torch.cat([frames, others, flow, warp(others, flow)], 1)
            flow = flow + bounded(refine(given), 4)
        return flow


class FNet(nn.Module):
    """FRVSR's encoder and decoder."""

    def __init__(self, planes: int, n: Width) -> None:
        super().__init__()
        act, layers = leaky(0.2), list[nn.Module]()
        widths = [2 * planes, *map(n, (32, 64, 128, 256, 128, 64))]
        for depth, (inputs, outputs) in enumerate(pairwise(widths)):
            resize = nn.MaxPool2d(2) if depth < 3 else nn.Upsample(None, 2, "bilinear")
            layers += [chain(inputs, outputs, outputs, act=act), resize]
        self.layers = nn.Sequential(*layers, chain(n(64), n(32), act=act), last(n(32), 2))

    def forward(self, frames: Tensor, others: Tensor) -> Tensor:
        return bounded(self.layers(torch.cat([frames, others], 1)), 24)


class SpyNet(nn.Module):
    """A small network for each level of a pyramid."""

    def __init__(self, planes: int, n: Width) -> None:
        super().__init__()
        widths = 2 * planes + 2, *map(n, (32, 64, 32, 16))
        self.levels = nn.ModuleList(
            nn.Sequential(chain(*widths, side=7, act=normed_relu), last(n(16), 2, 7))
            for _ in range(4)
        )

    def forward(self, frames: Tensor, others: Tensor) -> Tensor:
        flow = frames.new_zeros(len(frames), 2, 1, 1)
        for level, pooling in zip(self.levels, (8, 4, 2, 1), strict=True):
            own, other = (F.avg_pool2d(x, pooling, ceil_mode=True) for x in (frames, others))
            flow = resized_flow(flow, own)
            # Coarse levels' steps are enlarged with their flow, and would otherwise overshoot.
            flow = flow + level(torch.cat([own, warp(other, flow), flow], 1)).float() / pooling
        return flow


class FlowNetS(nn.Module):
    def __init__(self, planes: int, n: Width) -> None:
        super().__init__()
        act, widths = leaky(0.1), [n(width) for width in (128, 256, 512, 512, 1024)]
        first = halving(2 * planes, n(64), 7, act), halving(n(64), widths[0], 5, act)
        self.encoders = nn.ModuleList([nn.Sequential(*first)])
        for side, (inputs, outputs) in zip((5, 3, 3, 3), pairwise(widths), strict=True):
            stage = halving(inputs, outputs, side, act), chain(outputs, outputs, act=act)
            self.encoders.append(nn.Sequential(*stage))
        width = widths.pop()
        self.decoders, self.heads = nn.ModuleList(), nn.ModuleList([last(width, 2)])
        for outputs in map(n, (512, 256, 128, 64)):
            self.decoders.append(nn.Sequential(doubling(width, outputs), act(outputs)))
            self.heads.append(last(width := outputs + widths.pop() + 2, 2))

    def forward(self, frames: Tensor, others: Tensor) -> Tensor:
        skips = [torch.cat([frames, others], 1)]
        for encode in self.encoders:
            skips.append(encode(skips[-1]))
        features = skips.pop()
        for decode, head in zip(self.decoders, self.heads, strict=False):
            skip = skips.pop()
            decoded = decode(features)[..., : skip.shape[2], : skip.shape[3]]
            features = torch.cat([skip, decoded, enlarged(head(features), skip)], 1)
        return enlarged(self.heads[-1](features).float(), frames)


class SpaceTimeFlow(nn.Module):
    """STTN's U-Net. It sees a whole clip, and gives pixels across, pixels down and frames."""

    def __init__(self, inputs: int, n: Width) -> None:
        super().__init__()
        a, b, c = n(64), n(128), n(256)
        self.top = chain(inputs, a, a, a)
        self.middle = nn.Sequential(halving(a, b), chain(b, b))
        self.bottom = nn.Sequential(halving(b, c), chain(c, b))
        self.rise = chain(2 * b, b, a)
        self.finish = nn.Sequential(chain(2 * a, a, a), last(a, 3))

    def forward(self, clips: Tensor) -> Tensor:
        top = self.top(clips.flatten(1, 2))
        middle = self.middle(top)
        risen = self.rise(torch.cat([enlarged(self.bottom(middle), middle), middle], 1))
        return bounded(self.finish(torch.cat([enlarged(risen, top), top], 1)), 16)


class PooledFlow(nn.Module):
    """TANN's: one motion for each patch of 4×4 pixels."""

    def __init__(self, planes: int, n: Width) -> None:
        super().__init__()
        first, second = chain(2 * planes, n(32), side=9), chain(n(32), n(32), side=9)
        self.encode = nn.Sequential(first, nn.MaxPool2d(2), second, nn.MaxPool2d(2))
        self.head = last(n(32), 2)

    def forward(self, frames: Tensor, others: Tensor) -> Tensor:
        features = enlarged(self.encode(torch.cat([frames, others], 1)), frames)
        return bounded(self.head(features), 8)
