"""RRCN (Li, Liu and Wang, 2019): two deep networks whose every layer is recurrent."""

from itertools import pairwise

from torch import Tensor, nn

from vsr.models.base import Lesson
from vsr.models.windowed import around, bicubic, middle, pairs
from vsr.motion.align import resized_flow, warp
from vsr.motion.variational import clg_tv
from vsr.networks.base import Network, Prediction, classical_flows
from vsr.networks.parts import losses
from vsr.networks.parts.fusers import RecurrentConv, TwoWay
from vsr.networks.parts.layers import last


class Rrcn(Network):
    frames = 5

    def build(self) -> None:
        def direction() -> nn.Sequential:
            widths = pairwise([1, *[self.n(32)] * 14])
            return nn.Sequential(*(RecurrentConv(*pair, state_side=3) for pair in widths))

        self.body = nn.Sequential(TwoWay(direction(), direction()), last(2 * self.n(32), 1))

    def guide(self, clips: Tensor) -> Tensor:
        large = bicubic(clips, self.scale)
        flows = resized_flow(classical_flows(clg_tv, clips).flatten(0, 1), large)
        return around(middle(large), warp(pairs(large)[1], flows))

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        return Prediction(middle(guide) + self.body(guide))

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        return {"picture": losses.mse(made.picture, truth)}
