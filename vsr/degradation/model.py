"""The imaging model: blur, subsample, add noise, round, compress."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.degradation.kernels import family_kernel, rescale_kernel

Compressor = Callable[[np.ndarray, float, np.random.Generator], np.ndarray]
"""Takes uint8 frames (T, H, W) through a codec, at a strength as in `Estimate.compression`."""

ROUNDING_VARIANCE = 1 / 12
LEAST_COMPRESSION = 0.7
"""Below this strength, footage counts as not compressed."""


@dataclass(frozen=True)
class Estimate:
    """A degradation in a few numbers."""

    covariance: tuple[float, ...]
    """Of the optics' Gaussian: xx, xy, yy, in input pixels squared."""
    blend: tuple[float, ...]
    """The share of each of `kernels.RESAMPLERS`."""
    noise: float
    """Standard deviation, in 8-bit levels."""
    compression: float
    """The error that a codec at this setting typically leaves, in 8-bit levels."""


BICUBIC = Estimate((0, 0, 0), (0, 0, 1, 0), noise=0, compression=0)


@dataclass(frozen=True)
class Degradation:
    """A batch of degradations, as models take them."""

    kernel: Tensor  # (B, side, side)
    noise: Tensor  # (B,)
    compression: Tensor  # (B,)

    @classmethod
    def of(cls, estimates: Sequence[Estimate], scale: int, device: torch.device) -> "Degradation":
        def column(name: str) -> Tensor:
            values = [getattr(estimate, name) for estimate in estimates]
            return torch.tensor(values, dtype=torch.float32, device=device)

        kernel = family_kernel(column("covariance"), column("blend"), scale)
        return cls(kernel, column("noise"), column("compression"))

    def rescaled(self, scale: int, new_scale: int) -> "Degradation":
        if new_scale == scale:
            return self
        return replace(self, kernel=rescale_kernel(self.kernel, scale, new_scale))

    def repeated(self, count: int) -> "Degradation":
        """Each one `count` times in a row."""
        fields = self.kernel, self.noise, self.compression
        return Degradation(*(field.repeat_interleave(count, 0) for field in fields))

    @property
    def error_variance(self) -> Tensor:
        return self.noise**2 + self.compression**2 + ROUNDING_VARIANCE


def blur_margin(kernel: Tensor, scale: int) -> int:
    """The output pixels that `downscale` uses up on each side."""
    return (kernel.shape[-1] - scale) // 2


def downscale(pictures: Tensor, kernel: Tensor, scale: int) -> Tensor:
    """Blur and subsample clips (B, T, H, W), each by its kernel, leaving out `blur_margin`."""
    height, width = pictures.shape[-2:]
    side = kernel.shape[-1]
    response = torch.fft.rfft2(kernel.flip(1, 2), s=(height, width))[:, None]
    blurred = torch.fft.irfft2(torch.fft.rfft2(pictures) * response, s=(height, width))
    return blurred[..., side - 1 :: scale, side - 1 :: scale]


def downscale_whole(pictures: Tensor, kernel: Tensor, scale: int) -> Tensor:
    """`downscale` whole pictures, whose edges repeat."""
    return downscale(pad_edges(pictures, blur_margin(kernel, scale)), kernel, scale)


def degrade(
    sharp: Tensor,
    degradation: Degradation,
    scale: int,
    compress: Compressor,
    rng: np.random.Generator,
) -> Tensor:
    """What a camera and a codec would make of clips (B, T, H, W), less `blur_margin`."""
    small = downscale(sharp, degradation.kernel, scale)
    grain = _grain(small.shape, rng).to(small.device)
    small = (small + grain * degradation.noise[:, None, None, None]).round_().clamp_(0, 255)
    for index, strength in enumerate(degradation.compression.tolist()):
        if strength >= LEAST_COMPRESSION:
            coded = compress(small[index].byte().cpu().numpy(), strength, rng)
            small[index] = torch.from_numpy(coded)
    return small


def _grain(shape: torch.Size, rng: np.random.Generator) -> Tensor:
    """Noise of unit variance: mostly white, sometimes coarse like film grain."""
    clips, frames, height, width = shape
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    white = torch.randn(clips, frames, height + 1, width + 1, generator=generator)
    spread = rng.uniform(0, 0.5, clips) * (rng.random(clips) < 0.2)
    share = torch.from_numpy(spread).float()[:, None, None, None]
    rows = white[..., 1:, :] + share * white[..., :-1, :]
    return (rows[..., 1:] + share * rows[..., :-1]) / (1 + share**2)


def pad_edges(pictures: Tensor, margin: int) -> Tensor:
    return F.pad(pictures, (margin,) * 4, mode="replicate")
