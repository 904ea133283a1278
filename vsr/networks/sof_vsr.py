"""SOF-VSR (Wang et al., 2020): the flow is super-resolved first, and each phase of it warps."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle, pairs
from vsr.motion.align import resized_flow, warp
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.layers import Width, chain, last, leaky
from vsr.networks.parts.losses import Alignment
from vsr.networks.parts.upsamplers import per_factor, shuffling

_LEAKY = leaky(0.1)


class SofVsr(Network):
    frames, size_multiple = 3, 2

    def build(self) -> None:
        width = 2 * self.n(160)
        self.flow = OfrNet(self.n, self.scale)
        self.body = nn.Sequential(
            chain(2 * self.scale**2 + 1, width, act=_LEAKY, bias=False),
            _blocks(8, width),
            _head(width, self.n(64), 1, self.scale),
        )

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        centre, (own, others) = middle(clips), pairs(clips)
        half, whole, fine = self.flow(own, others)
        phases = F.pixel_unshuffle(fine, self.scale).unflatten(1, (2, -1)).unbind(2)
        drafts = torch.cat([warp(others, phase / self.scale) for phase in phases], 1)
        drafts = (drafts - own).unflatten(0, (len(clips), -1)).flatten(1, 2)
        picture = bicubic(centre, self.scale) + self.body(torch.cat([centre, drafts], 1))
        alignments = [
            Alignment(half, warp(F.avg_pool2d(others, 2), half), F.avg_pool2d(own, 2)),
            Alignment(whole, warp(others, whole), own),
        ]
        return Prediction(picture, [fine], alignments)

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        (fine,), (own, others) = made.drafts, pairs(lesson["sharp"])
        levels = *made.alignments, Alignment(fine, warp(others, fine), own)
        half, whole, sharp = (losses.flow_loss(level, smoothness=0.1) for level in levels)
        flow = 0.01 * (sharp + 0.2 * whole + 0.1 * half)
        return {"picture": losses.mse(made.picture, truth), "flow": flow}


class OfrNet(nn.Module):
    """Gives the flow at half the input's size, at its size, and at the output's."""

    def __init__(self, n: Width, scale: int) -> None:
        super().__init__()
        width, self.scale = 2 * n(160), scale
        self.trunk = nn.Sequential(chain(4, width, act=_LEAKY, bias=False), _blocks(3, width))
        self.coarse = last(width, 2)
        self.fine = nn.Sequential(_blocks(3, width), _head(width, n(64), 2, scale))

    def forward(self, frames: Tensor, others: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        small = F.avg_pool2d(frames, 2), F.avg_pool2d(others, 2)
        still = frames.new_zeros(len(frames), 2, *small[0].shape[2:])
        half = self.coarse(self._features(*small, still)).float()
        whole = resized_flow(half, frames)
        whole = whole + self.coarse(self._features(frames, others, whole))
        detail = self.fine(self._features(frames, others, whole))
        return half, whole, resized_flow(whole, detail) + detail

    def _features(self, frames: Tensor, others: Tensor, flow: Tensor) -> Tensor:
        return self.trunk(torch.cat([warp(others, flow), frames, flow], 1))


class _Efficient(nn.Module):
    """Half the channels go through a separable convolution, and then all are shuffled."""

    def __init__(self, half: int) -> None:
        super().__init__()
        depthwise = nn.Conv2d(half, half, 3, padding=1, groups=half, bias=False)
        with torch.no_grad():
            depthwise.weight.mul_(0.5)[..., 1, 1] += 1
        before, after = (chain(half, half, side=1, act=_LEAKY, bias=False) for _ in range(2))
        self.body = nn.Sequential(before, depthwise, after)

    def forward(self, x: Tensor) -> Tensor:
        kept, changed = x.chunk(2, 1)
        return F.channel_shuffle(torch.cat([kept, self.body(changed)], 1), 2)


def _blocks(count: int, width: int) -> nn.Sequential:
    return nn.Sequential(*(_Efficient(width // 2) for _ in range(count)))


def _head(inputs: int, width: int, outputs: int, scale: int) -> nn.Sequential:
    def stage(number: int, factor: int) -> list[nn.Module]:
        return [shuffling(width if number else inputs, width, factor, 1, False), _LEAKY(width)]

    return nn.Sequential(per_factor(scale, stage), last(width, outputs))
