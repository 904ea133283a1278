"""STTN (Kim et al., 2018): one flow through space and time picks each pixel from some neighbour."""

import torch
from torch import Tensor, nn

from vsr.models.base import Lesson
from vsr.models.windowed import bicubic, middle, neighbours
from vsr.motion.align import trilinear_warp
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.estimators import SpaceTimeFlow
from vsr.networks.parts.layers import conv, residual_blocks
from vsr.networks.parts.losses import Alignment
from vsr.networks.parts.upsamplers import sub_pixel


class Sttn(Network):
    planes, frames = 3, 5

    def build(self) -> None:
        width = self.n(64)
        self.flow = SpaceTimeFlow(3 * self.frames, self.n)
        self.body = nn.Sequential(
            conv(6, width), residual_blocks(8, width), sub_pixel(width, 3, self.scale)
        )

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        centre, flow = middle(clips), self.flow(clips)
        # With the frame itself among them, no flow at all would be the best.
        moved = trilinear_warp(neighbours(clips), flow)
        picture = bicubic(centre, self.scale) + self.body(torch.cat([centre, moved], 1))
        return Prediction(picture, alignments=[Alignment(flow, moved, centre)])

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        ((_, moved, own),) = made.alignments
        return {"picture": losses.mse(made.picture, truth), "warp": 0.1 * losses.mse(moved, own)}
