"""Video KernelGAN: the blur that makes a clip, when halved, look like itself.

A linear generator halves crops, and a discriminator tells them from crops that were not halved.
Crops come from any frame, and all frames share the kernel.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from vsr import pulse
from vsr.degradation.kernels import centred, doubled_kernel, rescale_kernel
from vsr.differences import central_gradient
from vsr.models.windowed import folded
from vsr.seeding import seeded
from vsr.training.adam import Adam

ITERATIONS = 1000
_SIDE, _WIDTH, _CROP_PX, _PATCH_PX = 13, 64, 64, 26
_RATE, _CROPS, _BICUBIC_STEPS = 2e-4, 4, 300
_NOISE = 5 / 255  # with less, the discriminator wins by the grain, and the kernel drifts
_MOST_FRAMES, _MOST_SIDE_PX = 12, 1024
_KEPT_TAPS = 56  # the published 40 cannot hold a σ of 2


class Generator(nn.Module):
    """Six layers with no activation. They are merged into one kernel before they meet a crop."""

    def __init__(self) -> None:
        super().__init__()
        shapes = [
            (_WIDTH, 1, 7),
            *((_WIDTH, _WIDTH, side) for side in (5, 3, 1, 1)),
            (1, _WIDTH, 1),
        ]
        self.layers = nn.ParameterList(
            nn.init.xavier_normal_(torch.empty(outputs, inputs, side, side), 0.1)
            for outputs, inputs, side in shapes
        )

    def forward(self) -> Tensor:
        kernel, *earlier = reversed(list(self.layers))
        for weights in earlier:
            kernel = F.conv_transpose2d(kernel, weights)
        return kernel


def discriminator() -> nn.Sequential:
    """Each crop is normalised by itself, as BatchNorm does it in a batch of one."""

    def conv(inputs: int, outputs: int, side: int) -> nn.Module:
        layer = nn.Conv2d(inputs, outputs, side)
        nn.init.xavier_normal_(layer.weight, 0.1)
        return spectral_norm(layer)

    hidden = [
        layer
        for _ in range(5)
        for layer in (conv(_WIDTH, _WIDTH, 1), nn.GroupNorm(_WIDTH, _WIDTH), nn.ReLU())
    ]
    return nn.Sequential(conv(1, _WIDTH, 7), *hidden, conv(_WIDTH, 1, 1))


def kernelgan(
    frames: Sequence[Tensor], scale: int, rng: np.random.Generator, iterations: int = ITERATIONS
) -> Tensor:
    """The kernel (side, side) of luma frames (H, W)."""
    kernel = centred(_cleaned(_train(frames, rng, iterations)), 2)
    if scale == 2:
        return kernel
    fourfold = doubled_kernel(kernel)
    return fourfold if scale == 4 else rescale_kernel(fourfold[None], 4, scale)[0]


def _train(frames: Sequence[Tensor], rng: np.random.Generator, iterations: int) -> Tensor:
    """The mean kernel over the second half of the game, in which it circles around its goal."""
    device, crops = frames[0].device, _Crops(frames, rng)
    with seeded(int(rng.integers(2**62))):
        generator, judge = Generator().to(device), discriminator().to(device)
    bicubic = torch.tensor([0, 0, 0, -3, -9, 29, 111, 111, 29, -9, -3, 0, 0], device=device) / 256
    making, judging = (Adam(network.parameters(), 0.5, 0.999) for network in (generator, judge))

    def descend(network: nn.Module, loss: Tensor, adam: Adam) -> None:
        network.zero_grad()
        loss.backward(inputs=list(network.parameters()))
        adam.step(_RATE)

    def doubt(patches: Tensor, verdict: int) -> Tensor:
        noise = patches.new_tensor(rng.standard_normal(patches.shape, np.float32)) * _NOISE
        return (judge(patches + noise) - verdict).square().mean()

    adam, kernels = Adam(generator.parameters()), []
    for _ in range(_BICUBIC_STEPS):
        descend(generator, (generator() - bicubic[:, None] * bicubic).square().sum(), adam)
    for _ in range(iterations):
        kernel = generator()
        halved = F.conv2d(crops.draw(_CROP_PX), kernel, stride=2)
        descend(generator, doubt(halved, 1) + _priors(kernel[0, 0]), making)
        descend(judge, (doubt(crops.draw(_PATCH_PX), 1) + doubt(halved.detach(), 0)) / 2, judging)
        kernels.append(kernel[0, 0].detach())
        pulse.beat()
    return torch.stack(kernels[iterations // 2 :]).mean(0)


def _priors(kernel: Tensor) -> Tensor:
    places = torch.arange(_SIDE, device=kernel.device, dtype=kernel.dtype)
    offsets = places - _SIDE // 2
    is_rim = torch.maximum(offsets.abs(), offsets.abs()[:, None]) > 4
    rim = 30 * (1 - torch.exp(-(offsets**2 + offsets[:, None] ** 2) / (2 * _SIDE**2))) * is_rim
    centre = torch.stack([kernel.sum(0), kernel.sum(1)]) @ places / kernel.sum()
    density = (kernel.abs() + 1e-8).pow(0.2).mean()
    faults = (1 - kernel.sum()).abs() + (kernel * rim).abs().mean() + density
    return 0.5 * faults + (centre - _SIDE / 2).square().mean()


def _cleaned(kernel: Tensor) -> Tensor:
    floor = 0.75 * kernel.flatten().topk(_KEPT_TAPS + 1).values[-1]
    return (kernel - floor).clamp(min=0)


class _Crops:
    """Draws crops on the scale of -1 to 1, mostly where the edges are."""

    def __init__(self, frames: Sequence[Tensor], rng: np.random.Generator) -> None:
        self._rng, self._frames = rng, []
        for frame in frames[:: -(-len(frames) // _MOST_FRAMES)]:
            top, left = (max(0, side - _MOST_SIDE_PX) // 2 for side in frame.shape)
            kept = frame[top : top + _MOST_SIDE_PX, left : left + _MOST_SIDE_PX].float()
            rows, columns = (folded(torch.arange(max(side, _CROP_PX)), side) for side in kept.shape)
            self._frames.append(kept[rows][:, columns] / 127.5 - 1)
        self._odds = {
            side: [_odds(frame, side) for frame in self._frames] for side in (_CROP_PX, _PATCH_PX)
        }

    def draw(self, side: int) -> Tensor:
        crops = []
        for number in self._rng.integers(len(self._frames), size=_CROPS):
            frame, odds = self._frames[number], self._odds[side][number]
            place = int(np.searchsorted(odds, self._rng.random() * odds[-1]))
            top, left = divmod(place, (frame.shape[1] - side) // 2 + 1)
            crops.append(frame[2 * top : 2 * top + side, 2 * left : 2 * left + side])
        return torch.stack(crops)[:, None]


def _odds(frame: Tensor, side: int) -> np.ndarray:
    """Cumulative, over the even places of a crop's corner."""
    slopes = central_gradient(frame[None, None])[:, 0, 0].abs()
    steepest = slopes >= slopes.flatten(1).quantile(0.97, 1)[:, None, None]
    maps = torch.cat([steepest, slopes.square().sum(0, keepdim=True).sqrt()]) + 1e-9
    interest = (maps / maps.sum((1, 2), keepdim=True)).sum(0, keepdim=True)
    margin = side // 4
    inner = interest[:, margin:-margin, margin:-margin]
    rows = F.avg_pool2d(inner, (side - 2 * margin, 1), (2, 1))
    return (
        F.avg_pool2d(rows, (1, side - 2 * margin), (1, 2))
        .flatten()
        .double()
        .cumsum(0)
        .cpu()
        .numpy()
    )
