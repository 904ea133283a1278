"""TOFlow (Xue et al., 2019): a flow that is trained for the picture's sake."""

from torch import Tensor, nn

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle, pairs
from vsr.motion.align import warp
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.estimators import SpyNet
from vsr.networks.parts.fusers import early_fusion
from vsr.networks.parts.layers import chain, last
from vsr.networks.parts.losses import Alignment


class ToFlow(Network):
    planes, frames = 3, 7

    def build(self) -> None:
        width = self.n(64)
        self.flow = SpyNet(3, self.n)
        self.body = nn.Sequential(
            chain(21, width, width, side=9), chain(width, width, side=1), last(width, 3, 1)
        )

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        large = bicubic(clips, self.scale)
        centre, (own, others) = middle(large), pairs(large)
        flow = self.flow(own, others)
        moved = warp(others, flow)
        picture = centre + self.body(early_fusion(centre, moved))
        return Prediction(picture, alignments=[Alignment(flow, moved, own)])

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        # The second term stands in for the pretraining of its flow.
        flow = 0.01 * losses.flow_loss(made.alignments[0])
        return {"picture": losses.l1(made.picture, truth), "flow": flow}
