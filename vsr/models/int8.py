"""Running a network in 8-bit integers, which x86 processors multiply two to four times as fast."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import torch
from torch import Tensor

from vsr.models.layers import Conv, FloatNetwork, Network, Stack
from vsr.runtime import fast_dtype

_INPUT_ZERO = 128


@cache
def pays_on(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def quickest(
    stack: Stack, blend: Tensor, input_limits: list[float], rehearse: Callable[[Network], object]
) -> Network:
    """`stack` as it runs fastest here. `rehearse` should give it the largest inputs it will get."""
    if len(blend) > 1 or not pays_on(blend.device):
        return stack.blended(blend, fast_dtype(blend.device))
    calibrator = Calibrator(stack.blended(blend, torch.float32))
    rehearse(calibrator)
    return Int8Network(calibrator, input_limits)


class Calibrator:
    """Runs as `network` does, for one clip, and notes how large each layer's features get."""

    def __init__(self, network: FloatNetwork) -> None:
        self.network = network
        self.ceilings: list[float] = []

    def __call__(self, inputs: Tensor, earlier: Tensor | None = None) -> tuple[Tensor, Tensor]:
        features = self.network.head(inputs.float())
        features = (features if earlier is None else features + earlier).relu()
        stages = [features]
        for layer in self.network.body:
            stages.append(layer(stages[-1]).relu())
        self.ceilings = [max(1e-3, float(stage.max())) for stage in stages]
        return self.network.tail(stages[-1]), stages[-1]


class Int8Network:
    """Features beyond what `calibrated` saw are clipped, as are inputs beyond `input_limits`."""

    def __init__(
        self, calibrated: Calibrator, input_limits: list[float], earlier: Calibrator | None = None
    ) -> None:
        network, steps = calibrated.network, [ceiling / 255 for ceiling in calibrated.ceilings]
        self._gains = 127 / torch.tensor(input_limits).view(1, -1, 1, 1)
        head = replace(network.head, weight=network.head.weight / self._gains)
        self._head = _Int8Conv(head, 1, steps[0], _INPUT_ZERO)
        self._body = list(map(_Int8Conv, network.body, steps, steps[1:]))
        self._tail = _Int8Conv(network.tail, steps[-1], 1)
        self._earlier_step = earlier.ceilings[-1] / 255 if earlier else 0

    def __call__(self, inputs: Tensor, earlier: Tensor | None = None) -> tuple[Tensor, Tensor]:
        levels = (inputs * self._gains.to(inputs.dtype)).round_().clamp_(-127, 127).to(torch.int8)
        levels = levels.view(torch.uint8).add_(_INPUT_ZERO)
        levels = levels.contiguous(memory_format=torch.channels_last)
        if earlier is None:
            features = self._head(levels)
        else:
            features = self._head.added_to(levels, earlier, self._earlier_step)
        for layer in self._body:
            features = layer(features)
        return self._tail(features, torch.float32, "none").to(inputs.dtype).contiguous(), features


class _Int8Conv:
    """The oneDNN operators that `torch.compile` would choose, without needing a compiler."""

    def __init__(self, conv: Conv, input_step: float, output_step: float, zero: int = 0) -> None:
        # Without VNNI, pairs of products are summed in 16 bits, which 8-bit weights overflow.
        most = 127 if torch.cpu._is_vnni_supported() else 63
        steps = conv.weight.abs().amax((1, 2, 3)).clamp(min=1e-8) / most
        weight = (conv.weight / steps.view(-1, 1, 1, 1)).round().to(torch.int8).contiguous()
        layout = [1, 1], [conv.padding] * 2, [conv.dilation] * 2, 1
        packed = torch.ops.onednn.qconv_prepack(weight, steps, input_step, zero, *layout, None)
        self._given = input_step, zero, packed, steps, torch.zeros(len(steps), dtype=torch.long)
        self._wanted = conv.bias, *layout, output_step, 0

    def __call__(self, x: Tensor, dtype: torch.dtype | None = None, then: str = "relu") -> Tensor:
        convolve = torch.ops.onednn.qconv2d_pointwise
        return convolve(x, *self._given, *self._wanted, dtype, then, [], "")

    def added_to(self, x: Tensor, total: Tensor, total_step: float) -> Tensor:
        convolve = torch.ops.onednn.qconv2d_pointwise.binary
        summing = total_step, 0, "sum", None
        return convolve(x, *self._given, total, *self._wanted, None, *summing, "relu", [], "")
