"""Zhao and Sawhney: back-projection along flows that agree in both directions."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.classical.base import Evidence, FrameByFrame
from vsr.classical.imaging import Imaging
from vsr.motion import grid
from vsr.motion.align import warp
from vsr.motion.lucas_kanade import dense_flow

_ITERATIONS, _TOLERANCE_PX = 15, 1.0


class ZhaoSawhney(FrameByFrame):
    def reconstruct(self, evidence: Evidence) -> Tensor:
        camera, flows = evidence.camera, dense_flow(evidence.others, evidence.own)
        round_trip = flows + warp(dense_flow(evidence.own, evidence.others), flows)
        is_consistent = round_trip.square().sum(1, keepdim=True) < _TOLERANCE_PX**2
        places = grid.identity(flows) + flows / grid.half_size(flows)
        is_seen = places.abs().amax(1, keepdim=True) < 1
        usable = torch.cat([torch.ones_like(flows[:1, :1]), is_consistent & is_seen])
        imaging = Imaging(camera, flows - round_trip / 2)

        def projected(errors: Tensor) -> Tensor:
            large = F.interpolate(errors * usable, scale_factor=self.scale, mode="bilinear")
            return imaging.gather(F.pad(large, (camera.margin,) * 4, mode="replicate"))

        scene, votes = evidence.first_guess(), projected(torch.ones_like(usable))
        # Stopping early is its only prior.
        for _ in range(max(3, round(_ITERATIONS / evidence.noise))):
            scene += projected(evidence.frames - imaging(scene)) / votes
        return scene
