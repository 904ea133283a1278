"""VESPCN (Caballero et al., 2017), as 9L-E3-MC: learned flow, early fusion, sub-pixel output."""

from torch import Tensor, nn

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle, pairs
from vsr.motion.align import warp
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.estimators import MCT_MULTIPLE, Mct
from vsr.networks.parts.fusers import early_fusion
from vsr.networks.parts.layers import chain
from vsr.networks.parts.losses import Alignment
from vsr.networks.parts.upsamplers import sub_pixel


class Vespcn(Network):
    frames, size_multiple = 3, MCT_MULTIPLE
    distance = staticmethod(losses.mse)

    def build(self) -> None:
        self.flow = Mct(1, self.n)
        self.body = nn.Sequential(chain(3, *[self.n(24)] * 8), sub_pixel(self.n(24), 1, self.scale))

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        centre, (own, others) = middle(clips), pairs(clips)
        flow = self.flow(own, others)
        moved = warp(others, flow)
        picture = bicubic(centre, self.scale) + self.body(early_fusion(centre, moved))
        return Prediction(picture, alignments=[Alignment(flow, moved, own)])

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        ((flow, moved, own),) = made.alignments
        return {
            "picture": self.distance(made.picture, truth),
            "warp": 0.02 * losses.mse(moved, own),
            "smoothness": 0.002 * losses.huber_smoothness(flow),
        }
