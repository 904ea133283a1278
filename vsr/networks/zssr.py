"""ZSSR (Shocher, Cohen and Irani, 2018): eight plain layers on one enlarged frame."""

from torch import Tensor

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.layers import Residual, chain, conv


class Zssr(Network):
    planes, frames = 3, 1

    def build(self) -> None:
        width = self.n(64)
        head = conv(width, 3, gain=0, bias=False)
        self.body = Residual(chain(3, *[width] * 7, bias=False), head)

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        return Prediction(self.body(bicubic(middle(clips), self.scale)))

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        return {"picture": losses.l1(made.picture, truth)}
