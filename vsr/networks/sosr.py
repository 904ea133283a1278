"""SoSR (Zhang, Liu and Xiong, 2019): ESRGAN's generator, with errors weighted by motion."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle
from vsr.motion.lucas_kanade import dense_flow
from vsr.networks.base import Network, Prediction, to_levels
from vsr.networks.parts import losses
from vsr.networks.parts.layers import Residual, chain, conv, last, leaky
from vsr.networks.parts.upsamplers import per_factor

_STILL_PX = 0.25  # so that footage without motion still teaches


class SoSr(Network):
    planes, frames, extra_frames = 3, 1, 2

    def build(self) -> None:
        width, act = self.n(64), leaky(0.2)
        trunk = [_InResidual(*(_Dense(width, self.n(32)) for _ in range(3))) for _ in range(23)]

        def enlarging(number: int, factor: int) -> list[nn.Module]:
            return [nn.Upsample(scale_factor=factor), chain(width, width, act=act)]

        self.body = nn.Sequential(
            conv(3, width),
            Residual(*trunk, conv(width, width, gain=0.1)),
            per_factor(self.scale, enlarging),
            chain(width, width, act=act),
            last(width, 3),
        )

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        return Prediction(bicubic(middle(clips), self.scale) + self.body(middle(clips)))

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        after = to_levels(lesson["sharp"][:, -1, :1])
        speed = losses.trimmed(dense_flow(to_levels(truth[:, :1]), after)).norm(dim=1, keepdim=True)
        weights = (speed + _STILL_PX) / (speed + _STILL_PX).mean()
        return {"picture": (weights * losses.error(made.picture, truth) ** 2).mean()}


class _Dense(nn.Module):
    def __init__(self, width: int, growth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(conv(width + number * growth, growth) for number in range(4))
        self.merge = conv(width + 4 * growth, width, gain=0.1)

    def forward(self, x: Tensor) -> Tensor:
        dense = x
        for layer in self.layers:
            dense = torch.cat([dense, F.leaky_relu(layer(dense), 0.2)], 1)
        return x.add(self.merge(dense), alpha=0.2)


class _InResidual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        # Adding a fifth of the output, as ESRGAN does, multiplies features by 66 over 23 blocks.
        return x.lerp(super().forward(x), 0.2)  # type: ignore[no-untyped-call]
