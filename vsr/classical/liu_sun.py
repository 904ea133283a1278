"""Liu and Sun: the most probable picture, flow, noise and kernel, each in turn."""

from dataclasses import replace

from torch import Tensor

from vsr.classical.base import Evidence, FrameByFrame, total_variation
from vsr.classical.imaging import Imaging
from vsr.classical.kernel_fit import refit
from vsr.classical.solvers import minimise
from vsr.motion.variational import clg_tv

_SWEEPS, _KERNEL_SMOOTHNESS = 2, 0.7


class LiuSun(FrameByFrame):
    def reconstruct(self, evidence: Evidence) -> Tensor:
        frames, scene, own = evidence.frames, evidence.first_guess(), evidence.own
        distances = frames.new_tensor([0, 2, 1, 1, 2]).view(-1, 1, 1, 1)
        precision = 1 / (1 + distances)
        for sweep in range(_SWEEPS):
            if sweep:
                camera = refit(
                    evidence.camera, scene, frames[:1], evidence.noise, _KERNEL_SMOOTHNESS
                )
                evidence, own = replace(evidence, camera=camera), camera(scene).expand_as(own)
            imaging = Imaging(evidence.camera, clg_tv(evidence.others, own))
            if sweep:
                error = (imaging(scene) - frames).abs().mean((1, 2, 3), keepdim=True)
                precision = evidence.noise / error.clamp(min=evidence.noise / 2)
            terms = [evidence.fit(imaging, precision), total_variation()]
            scene = minimise(scene, terms, rounds=1, steps=8)
        return scene
