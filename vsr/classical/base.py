"""What the classical methods share: a window of frames, and the terms of their energies."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from vsr.classical.imaging import Camera, Imaging
from vsr.classical.solvers import Gradient, Operator, Term
from vsr.degradation.model import Degradation
from vsr.models.base import Model, Needs, State
from vsr.models.windowed import FlowEstimator, middle, neighbours, window

_REACH = 2  # frames on each side
_MODEL_ERROR = 1.0  # levels that no flow or kernel explains
_SLOPE_SCALE = 40.0


@dataclass(frozen=True)
class Evidence:
    frames: Tensor
    """(T, 1, H, W), the wanted one first."""
    camera: Camera
    noise: float
    """The standard deviation of what the imaging leaves unexplained, in levels."""

    @classmethod
    def of(cls, frames: Tensor, degradation: Degradation, scale: int) -> "Evidence":
        noise = math.sqrt(float(degradation.error_variance[0]) + _MODEL_ERROR**2)
        return cls(frames, Camera(degradation.kernel[0], scale), noise)

    @property
    def others(self) -> Tensor:
        return self.frames[1:]

    @property
    def own(self) -> Tensor:
        """The wanted frame, once for each of the others."""
        return self.frames[:1].expand_as(self.others)

    def first_guess(self) -> Tensor:
        return self.camera.enlarged(self.frames[:1])

    def imaging(self, estimate_flow: FlowEstimator) -> Imaging:
        return Imaging(self.camera, estimate_flow(self.others, self.own))

    def fit(self, operator: Operator, weight: Tensor | float = 1) -> Term:
        """The L1 distance from the frames, in units of the noise."""
        return Term(operator, self.frames, weight / self.noise, self.noise)


def total_variation(strength: float = 1, power: float = 1) -> Term:
    return Term(Gradient(), 0, strength / _SLOPE_SCALE, 4.0, power, is_isotropic=True)


class Classical(Model):
    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.needs = Needs(past=_REACH, future=_REACH, halo_px=24, floats_per_px=200 * scale**2)


class FrameByFrame(Classical):
    def forward(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        for index in wanted:
            near = window(frames, index, 2 * _REACH + 1)
            (ordered,) = torch.cat([middle(near)[:, None], neighbours(near)], 1)
            evidence = Evidence.of(ordered, degradation, self.scale)
            yield evidence.camera.picture(self.reconstruct(evidence))

    @abstractmethod
    def reconstruct(self, evidence: Evidence) -> Tensor:
        """The scene."""
