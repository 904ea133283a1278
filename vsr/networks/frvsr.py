"""FRVSR (Sajjadi, Vemulapalli and Brown, 2018): each output is made from the one before."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.models.base import Lesson, Needs, State
from vsr.models.windowed import bicubic
from vsr.motion.align import resized_flow, warp
from vsr.networks.base import Network, Prediction
from vsr.networks.parts import losses
from vsr.networks.parts.estimators import FNET_MULTIPLE, FNet
from vsr.networks.parts.layers import chain, doubling, last, residual_blocks
from vsr.networks.parts.losses import Alignment
from vsr.networks.parts.upsamplers import per_factor

_UNROLLED = 10


class Frvsr(Network):
    planes, size_multiple = 3, FNET_MULTIPLE
    frames, extra_frames = 2, _UNROLLED - 2
    blocks = 10
    distance = staticmethod(losses.mse)

    def build(self) -> None:
        width = self.n(64)
        self.flow = FNet(3, self.n)
        self.body = nn.Sequential(
            chain(3 + 3 * self.scale**2, width),
            residual_blocks(self.blocks, width),
            per_factor(self.scale, lambda _, by: [doubling(width, width, by + 1, by), nn.ReLU()]),
            last(width, 3),
        )

    def find_needs(self) -> Needs:
        return replace(super().find_needs(), future=0, lead_in=_UNROLLED)

    def step(self, frames: Tensor, index: int, state: State) -> Tensor:
        frame, earlier = frames[:, index], frames[:, max(0, index - 1)]
        with self.mixed_precision(frames):
            flow = self.flow(frame, earlier)
            state["picture"] = self._advance(frame, flow, state.get("picture"))
        return state["picture"]

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        own, earlier = clips[:, 1:].flatten(0, 1), clips[:, :-1].flatten(0, 1)
        flow = self.flow(own, earlier)
        flows = flow.unflatten(0, (len(clips), -1)).unbind(1)
        pictures = [self._advance(clips[:, 0], flows[0], None)]
        for frame, motion in zip(clips.unbind(1)[1:], flows, strict=True):
            pictures.append(self._advance(frame, motion, pictures[-1]))
        alignment = Alignment(flow, warp(earlier, flow), own)
        return Prediction(pictures[len(pictures) // 2], pictures, [alignment])

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        ((_, moved, own),) = made.alignments
        pictures = torch.stack(list(made.drafts), 1)
        return {"picture": self.distance(pictures, lesson["sharp"]), "warp": losses.mse(moved, own)}

    def _advance(self, frame: Tensor, flow: Tensor, previous: Tensor | None) -> Tensor:
        plain = bicubic(frame, self.scale)
        moved = plain if previous is None else warp(previous, resized_flow(flow, plain))
        return plain + self.body(torch.cat([frame, F.pixel_unshuffle(moved, self.scale)], 1))
