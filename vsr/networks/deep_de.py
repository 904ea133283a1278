"""Deep-DE (Liao et al., 2015): a network merges drafts made with flows of many smoothnesses."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.filters import smooth
from vsr.models.base import Lesson
from vsr.models.windowed import FlowEstimator, around, bicubic, middle
from vsr.motion.align import Splat
from vsr.motion.lucas_kanade import dense_flow
from vsr.motion.variational import tv_l1
from vsr.networks.base import Network, Prediction, classical_flows
from vsr.networks.parts import losses
from vsr.networks.parts.layers import chain, conv, last

_DRAFTS, _FIDELITIES = 20, (0.02, 0.6)


class DeepDe(Network):
    frames = 5

    def build(self) -> None:
        drafts = max(2, round(_DRAFTS / self.shape.narrow))
        low, high = _FIDELITIES
        fidelities = [low * (high / low) ** (step / (drafts - 1)) for step in range(drafts)]
        self.estimators: list[FlowEstimator] = [
            *(partial(tv_l1, fidelity=own) for own in fidelities),
            dense_flow,
        ]
        wide, wider = self.n(256), self.n(512)
        self.merge = nn.Sequential(
            chain(drafts + 2, wide, side=11), chain(wide, wider, side=1), last(wider, 1), nn.Tanh()
        )
        self.deconvolve = conv(1, 1, 25, gain=0)

    def guide(self, clips: Tensor) -> Tensor:
        """The drafts: all frames splatted and averaged, with the enlarged frame in the holes."""
        plain, drafts = bicubic(middle(clips), self.scale), []
        counted = F.pad(clips, (0, 0, 0, 0, 0, 1), value=1).flatten(0, 1)
        for estimate in self.estimators:
            flows = classical_flows(estimate, clips, inward=True)
            flows = around(torch.zeros_like(flows[:, 0]), flows.flatten(0, 1)).flatten(0, 1)
            canvas = Splat(flows, self.scale)(counted).unflatten(0, clips.shape[:2]).sum(1)
            drafts.append((canvas[:, :1] + 0.1 * plain) / (canvas[:, 1:] + 0.1))
        return torch.cat(drafts, 1)

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        plain = bicubic(middle(clips), self.scale)
        merged = plain + self.merge(torch.cat([plain, guide - plain], 1))
        # Each of its many taps takes a whole step, so together they are made to move less.
        return Prediction(merged + self.deconvolve(merged - smooth(merged)) / 4)

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        smoothness = losses.total_variation(made.picture) * losses.LEVEL / 255
        return {"picture": losses.l1(made.picture, truth), "smoothness": 0.01 * smoothness}
