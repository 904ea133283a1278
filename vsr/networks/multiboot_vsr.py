"""MultiBoot-VSR (Kalarot and Porikli, 2019): a second stage sees the first one's picture."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle, pairs
from vsr.motion.align import warp
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.estimators import FlowNetS
from vsr.networks.parts.fusers import early_fusion
from vsr.networks.parts.layers import conv, residual_blocks
from vsr.networks.parts.losses import Alignment
from vsr.networks.parts.upsamplers import sub_pixel


class MultiBootVsr(Network):
    planes, frames = 3, 5

    def build(self) -> None:
        width, inputs = self.n(64), 3 * self.frames
        self.flow = FlowNetS(3, self.n)
        self.first, self.second = (
            nn.Sequential(
                conv(own, width), residual_blocks(16, width), sub_pixel(width, 3, self.scale)
            )
            for own in (inputs, inputs + 3 * self.scale**2)
        )

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        centre, (own, others) = middle(clips), pairs(clips)
        flow = self.flow(own, others)
        moved = warp(others, flow)
        aligned = early_fusion(centre, moved)
        draft = bicubic(centre, self.scale) + self.first(aligned)
        picture = draft + self.second(torch.cat([aligned, F.pixel_unshuffle(draft, self.scale)], 1))
        return Prediction(picture, [draft], [Alignment(flow, moved, own)])

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        return {
            "picture": losses.huber(made.picture, truth),
            "draft": losses.huber(made.drafts[0], truth),
            "flow": 1e-3 * losses.flow_loss(made.alignments[0]),
        }
