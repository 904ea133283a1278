"""VSRnet (Kappeler et al., 2016): SRCNN on five enlarged frames, joined after its first layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.models.base import Lesson
from vsr.models.windowed import around, bicubic, middle, pairs
from vsr.motion.align import resized_flow, warp
from vsr.motion.variational import clg_tv
from vsr.networks.base import Network, Prediction, classical_flows
from vsr.networks.parts import losses
from vsr.networks.parts.layers import chain, last

_PATCH_PX, _TOLERANCE = 37, 8


class VsrNet(Network):
    frames = 5

    def build(self) -> None:
        self.by_distance = nn.ModuleList(chain(1, self.n(64), side=9) for _ in range(3))
        self.body = nn.Sequential(chain(5 * self.n(64), self.n(32), side=5), last(self.n(32), 1, 5))

    def guide(self, clips: Tensor) -> Tensor:
        """Adaptive compensation: where a neighbour warps badly, the frame itself stands in."""
        large = bicubic(clips, self.scale)
        own, others = pairs(large)
        moved = warp(others, resized_flow(classical_flows(clg_tv, clips).flatten(0, 1), own))
        errors = (moved - own).abs() * losses.LEVEL / 255
        for sides in ((_PATCH_PX, 1), (1, _PATCH_PX)):
            padded = F.pad(errors, (sides[1] // 2,) * 2 + (sides[0] // 2,) * 2)
            errors = F.avg_pool2d(padded, sides, 1, divisor_override=1)
        return around(middle(large), own.lerp(moved, torch.exp(-errors / _TOLERANCE)))

    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        features = [self.by_distance[abs(place - 2)](guide[:, place]) for place in range(5)]
        return Prediction(middle(guide) + self.body(torch.cat(features, 1)))

    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        return {"picture": losses.mse(made.picture, truth)}
