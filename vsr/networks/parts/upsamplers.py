"""From features at the input's size to the output's."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.networks.parts.layers import Activation, conv, last


def factors(scale: int) -> list[int]:
    return [2, 2] if scale == 4 else [scale]


def sub_pixel(width: int, planes: int, scale: int) -> nn.Sequential:
    return nn.Sequential(last(width, planes * scale**2), nn.PixelShuffle(scale))


def two_step(width: int, planes: int, scale: int, act: Activation) -> nn.Sequential:
    """At ×4, two shuffles by 2 with a convolution between."""
    first, layers = factors(scale)[0], [conv(width, width), act(width)]
    if first == scale:
        return nn.Sequential(*layers, sub_pixel(width, planes, scale))
    return nn.Sequential(*layers, nn.PixelShuffle(2), sub_pixel(width // 4, planes, 2))


def shuffling(inputs: int, outputs: int, factor: int, side: int, bias: bool) -> nn.Sequential:
    """Enlarges features. All phases start alike, which leaves no chequered pattern to unlearn."""
    layer = conv(inputs, outputs * factor**2, side, bias=bias)
    with torch.no_grad():
        layer.weight.copy_(layer.weight[:outputs].repeat_interleave(factor**2, 0))
    return nn.Sequential(layer, nn.PixelShuffle(factor))


def per_factor(scale: int, stage: Callable[[int, int], list[nn.Module]]) -> nn.Sequential:
    """A `stage`, given its number and its factor, for each factor of `scale`."""
    return nn.Sequential(*(part for step in enumerate(factors(scale)) for part in stage(*step)))


def dynamic_filter(frames: Tensor, logits: Tensor, scale: int, side: int) -> Tensor:
    """Each output pixel is a mean of the pixels around it, by the softmax of its own logits."""
    count, planes, height, width = frames.shape
    weights = logits.float().reshape(count, 1, side * side, scale**2, height, width).softmax(2)
    patches = F.unfold(F.pad(frames, (side // 2,) * 4, mode="replicate"), side)
    phases = (patches.view(count, planes, -1, 1, height, width) * weights).sum(2)
    return F.pixel_shuffle(phases.flatten(1, 2), scale)
