"""STR-ResNet (Yang et al., 2018): residual units linked through time, with no flow."""

import torch
from torch import Tensor, nn

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.fusers import RecurrentConv, TwoWay
from vsr.networks.parts.layers import Residual, last


class StrResNet(Network):
    frames = 9

    def build(self) -> None:
        width = self.n(64)

        def unit() -> nn.Sequential:
            bypassed = (Residual(*(RecurrentConv(width, width, 1) for _ in "ab")) for _ in "ab")
            return nn.Sequential(
                RecurrentConv(3, width, 1), *bypassed, RecurrentConv(width, width, 1)
            )

        self.body = nn.Sequential(TwoWay(unit(), unit()), last(2 * width, 1))

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        large = bicubic(clips, self.scale)
        changes = large.diff(dim=1, prepend=large[:, :1], append=large[:, -1:])
        given = torch.cat([large, changes[:, :-1], changes[:, 1:]], 2)
        return Prediction(middle(large) + self.body(given))

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        return {"picture": losses.mse(made.picture, truth)}
