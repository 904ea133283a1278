"""Su, Wu and Zhou: local flow from sparse matches, used only where it proves right."""

import torch
from torch import Tensor

from vsr.classical.base import Evidence, FrameByFrame, total_variation
from vsr.classical.imaging import Imaging
from vsr.classical.solvers import minimise
from vsr.filters import smooth
from vsr.motion.align import warp
from vsr.motion.sparse import local_affine_flow

_TOLERANCE = 0.05 * 255


class Su(FrameByFrame):
    def reconstruct(self, evidence: Evidence) -> Tensor:
        flows = local_affine_flow(evidence.others, evidence.own)
        mismatch = smooth((warp(evidence.own, flows, "bicubic") - evidence.others) ** 2)
        confidence = torch.exp(-mismatch / _TOLERANCE**2)
        weights = torch.cat([torch.ones_like(confidence[:1]), confidence])
        terms = [evidence.fit(Imaging(evidence.camera, flows), weights), total_variation()]
        return minimise(evidence.first_guess(), terms, rounds=2, steps=8)
