"""Baker and Kanade: register, fuse and deblur, so that flow and picture sharpen together."""

import torch
from torch import Tensor

from vsr.classical.base import Evidence, FrameByFrame
from vsr.degradation.model import Degradation, pad_edges
from vsr.filters import enlarge, fold_filter, restoring_filter, smooth
from vsr.motion.align import warp
from vsr.motion.lucas_kanade import dense_flow

_ROUNDS = 2


class BakerKanade(FrameByFrame):
    def reconstruct(self, evidence: Evidence) -> Tensor:
        # Wiener's filter is linear, so it can come first, and then the flow sees sharp frames.
        kernel = evidence.camera.kernel[None]
        noise = kernel.new_tensor([evidence.noise / len(evidence.frames) ** 0.5])
        wiener = restoring_filter(Degradation(kernel, noise, noise * 0), self.scale)
        frames = enlarge(evidence.frames, fold_filter(wiener))
        fused, others = frames[:1], frames[1:]
        for _ in range(_ROUNDS):
            flows = dense_flow(fused.expand_as(others), others)
            registered = torch.cat([frames[:1], warp(others, flows, "bicubic")])
            weights = 1 / (1 + smooth((registered - fused) ** 2) / (4 * evidence.noise) ** 2)
            fused = (registered * weights).sum(0, keepdim=True) / weights.sum(0, keepdim=True)
        return pad_edges(fused, evidence.camera.margin)
