"""Scores against a ground truth, for each frame of luma (T, 1, H, W) on the 8-bit scale."""

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.motion import lucas_kanade


def psnr_db(output: Tensor, truth: Tensor, *, border_px: int) -> Tensor:
    """At most 100 dB."""
    error = inside(output - truth, border_px).square().mean((1, 2, 3))
    return 10 * torch.log10(255**2 / error).clamp(max=10)


def ssim(output: Tensor, truth: Tensor, *, border_px: int) -> Tensor:
    """Wang et al.'s, with their 11×11 Gaussian window of σ 1.5."""
    x, y = inside(output, border_px), inside(truth, border_px)
    taps = (-((torch.arange(11, device=x.device) - 5) ** 2) / 4.5).softmax(0).expand(5, 1, 1, 11)
    # Taken about the middle level, squares keep their precision.
    x, y = x - 128, y - 128
    terms = torch.cat([x, y, x * x, y * y, x * y], 1)
    mx, my, xx, yy, xy = F.conv2d(F.conv2d(terms, taps, groups=5), taps.mT, groups=5).unbind(1)
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    structure = (2 * (xy - mx * my) + c2) / (xx - mx * mx + yy - my * my + c2)
    mx, my = mx + 128, my + 128
    return (structure * (2 * mx * my + c1) / (mx * mx + my * my + c1)).mean((1, 2))


def flow_error_px(output: Tensor, truth: Tensor, *, border_px: int) -> Tensor:
    """tOF: how far motion in the output strays from motion in the truth, from frame 1 on."""

    def motion(frames: Tensor) -> Tensor:
        frames = inside(frames, border_px)
        height, width = (
            n // lucas_kanade.SIZE_MULTIPLE * lucas_kanade.SIZE_MULTIPLE for n in frames.shape[-2:]
        )
        return lucas_kanade.estimate_flow(frames[..., :height, :width])

    return (motion(output) - motion(truth)).norm(dim=1).mean((1, 2))


def inside(frames: Tensor, border_px: int) -> Tensor:
    height, width = frames.shape[-2:]
    border = min(border_px, height // 4, width // 4)
    return frames[..., border : height - border, border : width - border]
