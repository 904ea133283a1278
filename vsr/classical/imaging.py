"""The imaging operator y = S K W x, and its true adjoint.

A scene is the wanted picture with a margin, as wide as the blur reaches beyond the frame.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.degradation.model import blur_margin, pad_edges
from vsr.models.windowed import bicubic
from vsr.motion.align import Splat, warp


class Camera:
    """S K: blur scenes (N, 1, ·, ·) by `kernel` (side, side), and subsample them."""

    def __init__(self, kernel: Tensor, scale: int) -> None:
        self.kernel, self.scale, self.margin = kernel, scale, blur_margin(kernel, scale)
        self._phases = F.pixel_unshuffle(kernel[None], scale)[:, None]

    def __call__(self, scenes: Tensor) -> Tensor:
        cells = F.pixel_unshuffle(scenes.transpose(0, 1), self.scale)
        blurred = _per_channel(cells, self._phases.repeat(len(scenes), 1, 1, 1))
        return blurred[0].unflatten(0, (len(scenes), -1)).sum(1, keepdim=True)

    def adjoint(self, frames: Tensor) -> Tensor:
        padded = F.pad(frames, (self._phases.shape[-1] - 1,) * 4)
        cells = padded.expand(-1, self.scale**2, -1, -1).flatten(0, 1)[None]
        spread = _per_channel(cells, self._phases.flip(2, 3).repeat(len(frames), 1, 1, 1))
        return F.pixel_shuffle(spread.contiguous(), self.scale).transpose(0, 1)

    def enlarged(self, frames: Tensor) -> Tensor:
        """Frames, or flows, interpolated onto the scene's grid."""
        return pad_edges(bicubic(frames, self.scale), self.margin)

    def picture(self, scenes: Tensor) -> Tensor:
        return scenes[..., self.margin : -self.margin, self.margin : -self.margin]


class Motion:
    """W: move scenes along flows that were measured on the input's pixels."""

    def __init__(self, flows: Tensor, camera: Camera) -> None:
        self._flows = camera.enlarged(flows * camera.scale)
        self.adjoint = Splat(self._flows, kept_inside=True)

    def __call__(self, scenes: Tensor) -> Tensor:
        return warp(scenes, self._flows)


class Imaging:
    """From one scene to its own frame, and then to each neighbour with a flow to that frame."""

    def __init__(self, camera: Camera, flows: Tensor) -> None:
        self.camera, self.motion, self._count = camera, Motion(flows, camera), len(flows)

    def __call__(self, scene: Tensor) -> Tensor:
        return self.camera(torch.cat([scene, self.motion(scene.expand(self._count, -1, -1, -1))]))

    def adjoint(self, frames: Tensor) -> Tensor:
        return self.gather(self.camera.adjoint(frames))

    def gather(self, scenes: Tensor) -> Tensor:
        """The sum over frames of Wᵀ."""
        return scenes[:1] + self.motion.adjoint(scenes[1:]).sum(0, keepdim=True)


def _per_channel(planes: Tensor, weights: Tensor) -> Tensor:
    planes = planes.contiguous(memory_format=torch.channels_last)
    return F.conv2d(planes, weights, groups=len(weights))
