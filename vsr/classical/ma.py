"""Ma, Liao, Tao, Xu, Jia and Wu: expectation-maximisation over which pixels are least blurred."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.classical.base import Evidence, FrameByFrame, total_variation
from vsr.classical.imaging import Imaging
from vsr.classical.kernel_fit import refit
from vsr.classical.solvers import minimise
from vsr.differences import gradient
from vsr.motion.align import warp
from vsr.motion.variational import tv_l1

_ROUNDS, _KERNEL_SMOOTHNESS, _OUTLIER_LIKELIHOOD = 2, 5.0, 0.02


class Ma(FrameByFrame):
    def reconstruct(self, evidence: Evidence) -> Tensor:
        frames, scene = evidence.frames, evidence.first_guess()
        flows = tv_l1(evidence.others, evidence.own)
        sharpness = F.avg_pool2d(gradient(frames).abs().sum(0), 5, 1, 2) + evidence.noise
        relative = sharpness[1:] / warp(sharpness[:1].expand_as(sharpness[1:]), flows)
        prior = torch.cat([torch.ones_like(relative[:1]), relative.clamp(max=1.5) ** 2])
        for number in range(_ROUNDS):
            if number:
                camera = refit(
                    evidence.camera, scene, frames[:1], evidence.noise, _KERNEL_SMOOTHNESS
                )
                evidence = replace(evidence, camera=camera)
            imaging = Imaging(evidence.camera, flows)
            errors = (imaging(scene) - frames).abs()
            # What the wanted frame misses too is the scene's fault, and marks no outlier.
            spread = 2 * evidence.noise + errors[0].mean()
            likelihood = prior * torch.exp(-errors / spread)
            usable = likelihood / (likelihood + _OUTLIER_LIKELIHOOD)
            usable[0] = 1
            terms = [evidence.fit(imaging, usable), total_variation(1.6, power=0.8)]
            scene = minimise(scene, terms, rounds=1, steps=8)
        return scene
