"""Linear upscaling: polyphase filters, and the least-squares one for a known degradation.

A filter is (B, scale², TAPS, TAPS): the weights of the input around a pixel, for each of the
output pixels that it covers, in the order of `pixel_shuffle`.
"""

import itertools
import math

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.degradation.kernels import lanczos, tap_positions
from vsr.degradation.model import Degradation, pad_edges

Siting = tuple[float, float]
"""Where a plane's samples sit in their cells, down and across, from 0 to 1."""

CENTRED: Siting = (0.5, 0.5)
TAPS = 13
_GRID = 48  # input pixels; covariances wrap around at this distance
_GRADIENT_RMS = 16.0  # of well-textured footage; networks tame the noise this leaves elsewhere


def restoring_filter(degradation: Degradation, scale: int) -> Tensor:
    """The filter of least squared error for pictures with a power-law spectrum."""
    kernel = degradation.kernel.double()
    device, size = kernel.device, _GRID * scale
    fy = torch.fft.fftfreq(size, device=device, dtype=torch.float64)[:, None]
    power = (fy**2 + fy.T**2 + 0.012**2) ** -1.2
    power *= _GRADIENT_RMS**2 / (power * (2 * torch.sin(torch.pi * fy)) ** 2).mean()
    power = power[:, : size // 2 + 1]
    response = torch.fft.rfft2(kernel, s=(size, size))
    among_inputs = torch.fft.irfft2(power * response.abs() ** 2)
    with_output = torch.fft.irfft2(power * response.conj())

    taps = (torch.arange(TAPS, device=device) - TAPS // 2) * scale
    y, x = torch.cartesian_prod(taps, taps).T
    phase_y, phase_x = torch.cartesian_prod(*[torch.arange(scale, device=device)] * 2).T
    corner = (kernel.shape[-1] - scale) // 2
    covariance = among_inputs[:, y[:, None] - y, x[:, None] - x]
    covariance.diagonal(dim1=1, dim2=2).add_(degradation.error_variance[:, None])
    wanted = with_output[:, y[:, None] - corner - phase_y, x[:, None] - corner - phase_x]

    # A second right-hand side of ones constrains each phase to sum to 1, so flat stays flat.
    sides = torch.cat([wanted, torch.ones_like(wanted[..., :1])], 2)
    solved = torch.cholesky_solve(sides, torch.linalg.cholesky(covariance))
    free, level = solved[..., :-1], solved[..., -1:]
    weights = free + level * (1 - free.sum(1, keepdim=True)) / level.sum(1, keepdim=True)
    return weights.mT.unflatten(2, (TAPS, TAPS)).float()


def lanczos_filter(
    scale: int, source_siting: Siting = CENTRED, output_siting: Siting = CENTRED
) -> Tensor:
    def along(source: float, output: float) -> Tensor:
        phases = (torch.arange(scale) + output) / scale - source
        taps = lanczos(tap_positions(7) - phases[:, None])
        return taps / taps.sum(1, keepdim=True)

    rows, columns = map(along, source_siting, output_siting)
    return (rows[:, None, :, None] * columns[None, :, None, :]).flatten(0, 1)[None]


def fold_filter(weights: Tensor) -> Tensor:
    """The same filter from and to cells of 2×2 input pixels, where it convolves faster."""
    clips, phases, taps, _ = weights.shape
    reach = -(-(taps // 2) // 2)
    side, first = 4 * reach + 2, 2 * reach - taps // 2
    spread = weights.new_zeros(clips, phases, 2, 2, side, side)
    for y, x in itertools.product(range(2), repeat=2):
        spread[:, :, y, x, first + y : first + y + taps, first + x : first + x + taps] = weights
    return F.pixel_unshuffle(spread.view(clips, -1, 1, side, side), 2)


def apply_folded(frames: Tensor, folded: Tensor) -> Tensor:
    """Filter frames (N, 1, H, W) of even size, each by its own filter or all by one, to phases."""
    clips, _, inputs, taps, _ = folded.shape
    cells = F.pixel_unshuffle(pad_edges(frames, taps // 2 * 2), 2)
    grouped = cells.reshape(-1, clips * inputs, *cells.shape[2:])
    grouped = grouped.contiguous(memory_format=torch.channels_last)
    filtered = F.conv2d(grouped, folded.flatten(0, 1), groups=clips).contiguous()
    return interleave(filtered.view(-1, 4, *filtered.shape[2:])).view(
        len(frames), -1, *frames.shape[2:]
    )


def interleave(phases: Tensor) -> Tensor:
    """`pixel_shuffle` of phases (N, scale², H, W), by strided copies, which are faster."""
    count, _, height, width = phases.shape
    scale = math.isqrt(phases.shape[1])
    picture = phases.new_empty(count, 1, height * scale, width * scale)
    for number, phase in enumerate(phases.unbind(1)):
        picture[:, 0, number // scale :: scale, number % scale :: scale] = phase
    return picture


def enlarge(planes: Tensor, folded: Tensor) -> Tensor:
    """Upscale planes (N, 1, H, W) of any size."""
    height, width = planes.shape[-2:]
    even = F.pad(planes, (0, width % 2, 0, height % 2), mode="replicate")
    return interleave(apply_folded(even, folded)[..., :height, :width])


def halve(x: Tensor) -> Tensor:
    """Halve by averaging. Slices beat `avg_pool2d` on planes of few channels."""
    height, width = x.shape[-2:]
    if height % 2 or width % 2:
        return F.interpolate(x, (-(-height // 2), -(-width // 2)), mode="bilinear")
    rows = x[..., ::2, :] + x[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def smooth(x: Tensor) -> Tensor:
    """Blur by 1-2-1 along both axes."""
    x = F.pad(x, (1, 1, 1, 1), mode="replicate")
    x = (x[..., :-2, :] + x[..., 2:, :]).add_(x[..., 1:-1, :], alpha=2)
    return (x[..., :-2] + x[..., 2:]).add_(x[..., 1:-1], alpha=2).mul_(1 / 16)
