"""The kernel that best explains a frame, given its scene."""

import torch
from torch import Tensor

from vsr.classical.imaging import Camera
from vsr.differences import gradient

_MOST_SAMPLES = 4000


def refit(camera: Camera, scene: Tensor, frame: Tensor, noise: float, smoothness: float) -> Camera:
    """One round of reweighted least squares on the frame's L1 error and the kernel's L1 slope."""
    side, kernel = len(camera.kernel), camera.kernel.flatten().double()
    skip = max(1, round((frame.numel() / _MOST_SAMPLES) ** 0.5))
    stride = camera.scale * skip
    patches = scene[0, 0].unfold(0, side, stride).unfold(1, side, stride).reshape(-1, side * side)
    targets = frame[0, 0, ::skip, ::skip].flatten().double()
    # The taps keep their sum, so each patch's level can go. It would swamp the detail.
    level = patches.mean(1).double()
    patches, targets = patches - level[:, None], targets - level
    errors = targets - patches @ kernel
    weighted = patches.T * ((errors**2 + noise**2).rsqrt() * skip**2 / noise)

    eye = torch.eye(side * side, dtype=kernel.dtype, device=kernel.device)
    slopes = gradient(eye.view(-1, side, side)).transpose(0, 1).flatten(1)
    prior = slopes * (smoothness * ((kernel @ slopes) ** 2 + 1e-4**2).rsqrt()) @ slopes.T
    curvature = weighted @ patches + prior
    # Damped toward the kernel at hand, since a frame holds nothing of its finest detail.
    damping = eye * curvature.diagonal().mean() * 0.1
    change = torch.linalg.solve(curvature + damping, weighted @ errors - prior @ kernel)
    return Camera((kernel + change - change.mean()).view(side, side).float(), camera.scale)
