"""What MMCNN, DDAN and DRVSR share: splatted frames enter a recurrence, judged at every step."""

from abc import abstractmethod

from torch import Tensor

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle, pairs
from vsr.motion.align import warp
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.estimators import MCT_MULTIPLE, Mct
from vsr.networks.parts.fusers import middle_last
from vsr.networks.parts.losses import Alignment


class Splatting(Network):
    frames, size_multiple = 3, MCT_MULTIPLE
    distance = staticmethod(losses.charbonnier)
    flow: Mct

    @abstractmethod
    def details(self, clips: Tensor, flows: Tensor) -> Tensor:
        """What each step adds to the enlarged frame, from frames and their flows to the last."""

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        centre, (own, others) = middle(clips), pairs(clips)
        flow = self.flow(others, own)
        flows = middle_last(flow.new_zeros(len(clips), *flow.shape[1:]), flow)
        details = self.details(middle_last(centre, others), flows)
        steps = (bicubic(centre, self.scale)[:, None] + details).unbind(1)
        return Prediction(steps[-1], steps, [Alignment(flow, warp(own, flow), others)])

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        return {
            "picture": losses.step_weighted(self.distance, made.drafts, truth),
            "flow": 0.01 * losses.flow_loss(made.alignments[0]),
        }
