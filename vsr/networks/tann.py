"""TANN (Liu et al., 2017): branches see one, three and five frames, and are weighted by pixel."""

import torch
from torch import Tensor, nn

from vsr.models.base import Lesson
from vsr.models.windowed import around, bicubic, middle, pairs
from vsr.motion.align import warp
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.estimators import PooledFlow
from vsr.networks.parts.layers import chain, last
from vsr.networks.parts.losses import Alignment
from vsr.networks.parts.upsamplers import sub_pixel


class Tann(Network):
    frames, size_multiple = 5, 4

    def build(self) -> None:
        width = self.n(64)
        self.flow = PooledFlow(1, self.n)
        self.branches = nn.ModuleList(
            nn.Sequential(
                chain(seen, width, side=5), chain(*[width] * 3), sub_pixel(width, 1, self.scale)
            )
            for seen in (5, 3, 1)
        )
        modulator = chain(5, self.n(32), self.n(16), side=5)
        self.modulator = nn.Sequential(modulator, last(self.n(16), 3, 5), nn.Softmax(1))

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        centre, (own, others) = middle(clips), pairs(clips)
        flow = self.flow(own, others)
        # Whole pixels, so that no frame is interpolated.
        aligned = around(centre, warp(others, flow.detach().round(), "nearest"))[:, :, 0]
        details = [branch(aligned[:, cut : 5 - cut]) for cut, branch in enumerate(self.branches)]
        large = bicubic(aligned, self.scale)
        detail = (torch.cat(details, 1) * self.modulator(large)).sum(1, keepdim=True)
        alignment = Alignment(flow, warp(others, flow), own)
        return Prediction(large[:, 2:3] + detail, alignments=[alignment])

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        flow = 0.01 * losses.flow_loss(made.alignments[0])
        return {"picture": losses.charbonnier(made.picture, truth), "flow": flow}
