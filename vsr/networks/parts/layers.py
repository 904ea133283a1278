"""Convolutions and blocks, which start near the identity so that a short training goes far."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

Activation = Callable[[int], nn.Module]
"""Is given the number of channels."""
Width = Callable[[int], int]
"""From a layer's published number of channels to the one in use."""


def relu(channels: int) -> nn.Module:
    return nn.ReLU()


def prelu(channels: int) -> nn.Module:
    return nn.PReLU(channels)


def leaky(slope: float) -> Activation:
    return lambda channels: nn.LeakyReLU(slope)


def normed_relu(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU())


def conv(
    inputs: int, outputs: int, side: int = 3, stride: int = 1, gain: float = 1, bias: bool = True
) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=bias)
    nn.init.normal_(layer.weight, std=gain / (inputs * side * side) ** 0.5)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def passing(inputs: int, outputs: int, side: int = 3, bias: bool = True) -> nn.Conv2d:
    """Starts by handing on most of its first channels. A random deep stack would lose them."""
    layer = conv(inputs, outputs, side, gain=0.3, bias=bias)
    with torch.no_grad():
        layer.weight[..., side // 2, side // 2] += torch.eye(outputs, inputs)
    return layer


def last(inputs: int, outputs: int, side: int = 3) -> nn.Conv2d:
    """Starts at zero, so that an untrained network adds nothing."""
    return conv(inputs, outputs, side, gain=0)


def doubling(inputs: int, outputs: int, side: int = 4, factor: int = 2) -> nn.ConvTranspose2d:
    """A transposed convolution, which starts as an enlargement and so with no chequered pattern."""
    padding = (side - factor + 1) // 2
    extra = 2 * padding - side + factor
    layer = nn.ConvTranspose2d(inputs, outputs, side, factor, padding, extra)
    taps = (1 - (torch.arange(side) - (side - 1) / 2).abs() / factor).clamp(min=0)
    with torch.no_grad():
        mixing = torch.eye(inputs, outputs) + torch.randn(inputs, outputs) * 0.5 / inputs**0.5
        layer.weight.copy_(mixing[..., None, None] * taps[:, None] * taps)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def chain(*widths: int, side: int = 3, act: Activation = relu, bias: bool = True) -> nn.Sequential:
    """Convolutions from each width to the next, each with an activation."""
    layers = []
    for inputs, outputs in pairwise(widths):
        make = passing if inputs == outputs else conv
        layers += [make(inputs, outputs, side, bias=bias), act(outputs)]
    return nn.Sequential(*layers)


def halving(inputs: int, outputs: int, side: int = 3, act: Activation = relu) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs, side, stride=2, gain=1.4), act(outputs))


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)  # type: ignore[no-untyped-call]


def residual_blocks(count: int, width: int, act: Activation = relu) -> nn.Sequential:
    blocks = [
        Residual(conv(width, width), act(width), conv(width, width, gain=0.1)) for _ in range(count)
    ]
    return nn.Sequential(*blocks)


def over_time(layer: Callable[[Tensor], Tensor], clips: Tensor) -> Tensor:
    """`layer` on each frame of (B, T, C, H, W)."""
    return layer(clips.flatten(0, 1)).unflatten(0, clips.shape[:2])
