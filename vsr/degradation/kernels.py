"""The family of blur kernels: Gaussian optics, then a blend of common resamplers.

Kernels lie on the output's pixel grid, centred as in bicubic resizing. Frequencies are in cycles
per output pixel.
"""

import math
from functools import cache

import torch
from torch import Tensor

RESAMPLERS = ("box", "gaussian", "bicubic", "lanczos")


def kernel_side(scale: int) -> int:
    return 9 * scale


def tap_positions(side: int, device: torch.device | None = None) -> Tensor:
    return torch.arange(side, device=device) - (side - 1) / 2


def lanczos(x: Tensor) -> Tensor:
    return torch.sinc(x) * torch.sinc(x / 3) * (x.abs() < 3)


def _cubic(x: Tensor) -> Tensor:
    x = x.abs()
    inner = (1.5 * x - 2.5) * x * x + 1
    outer = ((-0.5 * x + 2.5) * x - 4) * x + 2
    return torch.where(x < 1, inner, outer * (x < 2))


@cache
def _resampler_taps(scale: int) -> Tensor:
    x = tap_positions(kernel_side(scale)) / scale
    taps = torch.stack([(x.abs() < 0.5).float(), torch.exp(-(x**2) / 0.245), _cubic(x), lanczos(x)])
    return taps / taps.sum(1, keepdim=True)


def _cosines(frequencies: Tensor, side: int) -> Tensor:
    return torch.cos(2 * math.pi * frequencies[:, None] * tap_positions(side, frequencies.device))


def family_response(covariance: Tensor, blend: Tensor, scale: int, frequencies: Tensor) -> Tensor:
    """Gain (B, F, F) of the kernels with optics (B, 3) and blends (B, 4), as in `Estimate`."""
    taps = _resampler_taps(scale).to(frequencies.device)
    gains = taps @ _cosines(frequencies, taps.shape[1]).T
    sampling = torch.einsum("br,ry,rx->byx", blend, gains, gains)
    xx, xy, yy = (covariance[:, :, None, None] * scale**2).unbind(1)
    fy, fx = frequencies[:, None], frequencies
    return sampling * torch.exp(-2 * math.pi**2 * (xx * fx**2 + 2 * xy * fx * fy + yy * fy**2))


def family_kernel(covariance: Tensor, blend: Tensor, scale: int) -> Tensor:
    """The same kernels as taps, (B, side, side), each summing to 1."""
    frequencies = _design_frequencies(scale, covariance.device)
    return _kernel_of(family_response(covariance, blend, scale, frequencies), scale)


def rescale_kernel(kernel: Tensor, scale: int, new_scale: int) -> Tensor:
    """The same blur of the input, on the grid of a smaller scale."""
    frequencies = _design_frequencies(new_scale, kernel.device)
    return _kernel_of(kernel_response(kernel, frequencies * new_scale / scale), new_scale)


def centred(taps: Tensor, scale: int) -> Tensor:
    """Taps of any shape as a kernel: summing to 1, with their centre of mass in its middle."""
    taps = taps / taps.sum()

    def shifting(profile: Tensor) -> Tensor:
        places = tap_positions(len(profile), taps.device)
        return _cubic(
            tap_positions(kernel_side(scale), taps.device)[:, None] + profile @ places - places
        )

    kernel = shifting(taps.sum(1)) @ taps @ shifting(taps.sum(0)).T
    return kernel / kernel.sum()


def doubled_kernel(kernel: Tensor) -> Tensor:
    """Halving twice by a kernel at ×2, as one kernel at ×4."""
    taps = kernel[None, None]
    return centred(torch.conv_transpose2d(taps, taps, stride=2)[0, 0], 4)


def _design_frequencies(scale: int, device: torch.device) -> Tensor:
    return torch.fft.fftfreq(2 * kernel_side(scale) + 1, device=device)


def _kernel_of(response: Tensor, scale: int) -> Tensor:
    waves = _waves(_design_frequencies(scale, response.device), kernel_side(scale))
    kernel = (waves.T @ response.to(waves.dtype) @ waves).real
    return kernel / kernel.sum((1, 2), keepdim=True)


def _waves(frequencies: Tensor, side: int) -> Tensor:
    return torch.exp(2j * math.pi * frequencies[:, None] * tap_positions(side, frequencies.device))


def kernel_response(kernel: Tensor, frequencies: Tensor) -> Tensor:
    """Gain (B, F, F) of any kernels (B, side, side) on a grid of frequencies."""
    waves = _waves(frequencies, kernel.shape[-1])
    return (waves @ kernel.to(waves.dtype) @ waves.T).real


def kernel_axes(kernel: Tensor) -> tuple[float, float, float]:
    """The Gaussian most like a kernel (side, side): major and minor σ, and the angle in degrees.

    The angle runs from across toward down. Bicubic and Lanczos kernels come out near zero.
    """
    offsets = torch.cartesian_prod(*[tap_positions(len(kernel), kernel.device)] * 2)
    (yy, xy), (_, xx) = ((offsets.T * kernel.flatten()) @ offsets).tolist()
    mean, half_gap = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    major, minor = (math.sqrt(max(0, variance)) for variance in (mean + half_gap, mean - half_gap))
    return major, minor, math.degrees(math.atan2(2 * xy, xx - yy) / 2) % 180
