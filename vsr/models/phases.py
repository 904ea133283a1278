"""What the engine's networks share. Inside them, a picture is its phases, (B, scale², H, W)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.degradation.kernels import kernel_response
from vsr.degradation.model import Degradation
from vsr.filters import smooth

LEVEL = 16.0
"""8-bit levels in one unit of the networks' pictures."""
MAX_DETAIL = 7.0
"""How far from its surroundings a pixel can be and still be told from a further one."""
_FACTS = 30


def expert_chooser(experts: int) -> nn.Module:
    """Turns `facts` into a blend of experts."""
    return nn.Sequential(nn.Linear(_FACTS, 32), nn.SiLU(), nn.Linear(32, experts), nn.Tanh())


def facts(degradation: Degradation, scale: int) -> Tensor:
    frequencies = degradation.kernel.new_tensor([-0.5, -0.25, 0, 0.25, 0.5]) / scale
    gains = kernel_response(degradation.kernel, frequencies).flatten(1) * 2 - 1
    levels = torch.stack([degradation.noise, degradation.compression], 1)
    total = degradation.error_variance[:, None].log() / 2
    return torch.cat([gains, levels / 4, levels.log1p(), total], 1)


def local_level(frame: Tensor) -> Tensor:
    """Networks see only differences from this, which reduced precision holds without loss."""
    return smooth(smooth(frame))


def log_error(phases: Tensor, sharp: Tensor) -> Tensor:
    """The logarithm of each frame's squared error, so that hard frames do not drown the rest."""
    error = (phases - sharp).square().mean(1) * LEVEL**2
    # A crop has far more edge for its area than a frame has.
    inside = error[:, 4:-4, 4:-4].mean((1, 2))
    return (0.85 * inside + 0.15 * error.mean((1, 2)) + 4).log().mean()


def sharp_phases(sharp: Tensor, scale: int) -> Tensor:
    """The frames of clips (B, T, 1, H, W) as phases, ordered by time and then by clip."""
    return F.pixel_unshuffle(sharp.transpose(0, 1).flatten(0, 1) / LEVEL, scale)


def calibration_card(side: int) -> Tensor:
    """Hard-edged blobs, (1, 1, side, side), to calibrate on: footage may fade in from black."""
    noise = torch.randn(1, 1, side, side, generator=torch.Generator().manual_seed(0))
    return (smooth(smooth(noise)) * 5).clamp(-0.5, 0.5) * 150 / LEVEL
