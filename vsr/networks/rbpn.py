"""RBPN (Haris, Shakhnarovich and Ukita, 2019): each neighbour is back-projected in turn."""

import torch
from torch import Tensor, nn

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle, neighbours
from vsr.motion.variational import ce_liu
from vsr.networks.base import Network, Prediction, classical_flows
from vsr.networks.parts import losses
from vsr.networks.parts.layers import chain, conv, doubling, last, prelu, residual_blocks


class Rbpn(Network):
    planes, frames = 3, 7

    def build(self) -> None:
        wide, width, scale = self.n(256), self.n(64), self.scale
        self.from_frame, self.from_pair = chain(3, wide, act=prelu), chain(8, wide, act=prelu)
        self.single = _Dbpn(wide, width, scale)
        self.multiple = nn.Sequential(_blocks(wide), _up(wide, width, scale))
        self.correct = nn.Sequential(_blocks(width), chain(width, width, act=prelu))
        self.decode = nn.Sequential(_blocks(width), _down(width, wide, scale))
        self.head = last(6 * width, 3)

    def guide(self, clips: Tensor) -> Tensor:
        return classical_flows(ce_liu, clips)

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        centre, pictures = middle(clips), list[Tensor]()
        for other, flow in zip(neighbours(clips).unbind(1), guide.unbind(1), strict=True):
            low = self.decode(pictures[-1]) if pictures else self.from_frame(centre)
            single = self.single(low)
            multiple = self.multiple(self.from_pair(torch.cat([centre, other, flow / 4], 1)))
            pictures.append(single + self.correct(single - multiple))
        return Prediction(bicubic(centre, self.scale) + self.head(torch.cat(pictures, 1)))

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        return {"picture": losses.l1(made.picture, truth)}


class _Projection(nn.Module):
    """Goes one way, comes back, and sends the error after."""

    def __init__(self, width: int, scale: int, is_up: bool) -> None:
        super().__init__()
        there, back = (_up, _down) if is_up else (_down, _up)
        self.there, self.back, self.again = (
            way(width, width, scale) for way in (there, back, there)
        )

    def forward(self, x: Tensor) -> Tensor:
        projected = self.there(x)
        return projected + self.again(self.back(projected) - x) / 4


class _Dbpn(nn.Module):
    def __init__(self, inputs: int, width: int, scale: int) -> None:
        super().__init__()
        self.squeeze = chain(inputs, width, side=1, act=prelu)
        self.units = nn.ModuleList(
            _Projection(width, scale, number % 2 == 0) for number in range(5)
        )
        self.merge = conv(3 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.squeeze(x)]
        for unit in self.units:
            maps.append(unit(maps[-1]))
        return self.merge(torch.cat(maps[1::2], 1))


def _blocks(width: int) -> nn.Sequential:
    return residual_blocks(5, width, prelu)


def _up(inputs: int, outputs: int, scale: int) -> nn.Sequential:
    return nn.Sequential(doubling(inputs, outputs, scale + 4, scale), prelu(outputs))


def _down(inputs: int, outputs: int, scale: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, scale + 4, scale, 2), prelu(outputs))
