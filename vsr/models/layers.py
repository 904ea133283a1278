"""The convolutional stack that the engine's networks are made of."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Conv:
    """A convolution for each clip. Clips lie side by side along the channels."""

    weight: Tensor
    bias: Tensor
    dilation: int

    @property
    def padding(self) -> int:
        return self.weight.shape[-1] // 2 * self.dilation

    def __call__(self, x: Tensor) -> Tensor:
        clips = x.shape[1] // self.weight.shape[1]
        weight, bias = self.weight.to(x.dtype), self.bias.to(x.dtype)
        return F.conv2d(x, weight, bias, 1, self.padding, self.dilation, clips)


class ExpertConv(nn.Module):
    """Weights that are a shared set plus a blend of experts, one blend per clip.

    Blending by the degradation gives each kind of footage a network of its own, at the cost of
    one. `residual` adds the input to the output inside the weights, where that costs no pass over
    memory.
    """

    identity: Tensor

    def __init__(
        self,
        inputs: int,
        outputs: int,
        experts: int,
        *,
        side: int = 3,
        dilation: int = 1,
        gain: float = 1,
        residual: bool = False,
    ) -> None:
        super().__init__()
        self.side, self.dilation = side, dilation
        taps = side * side * inputs
        # Matrices, as the optimiser wants them; the last column is the bias.
        self.shared = nn.Parameter(F.pad(torch.randn(outputs, taps) * gain / taps**0.5, (0, 1)))
        self.experts = nn.Parameter(torch.zeros(experts * outputs, taps + 1))
        identity = torch.zeros(outputs, side * side, inputs)
        if residual:
            identity[:, side * side // 2] = torch.eye(outputs, inputs)
        self.register_buffer("identity", F.pad(identity.flatten(1), (0, 1)), persistent=False)

    def blended(self, blend: Tensor, dtype: torch.dtype) -> Conv:
        base = (self.shared + self.identity).flatten()
        rows = torch.addmm(base, blend, self.experts.view(blend.shape[1], len(base))).to(dtype)
        rows = rows.view(-1, self.shared.shape[1])
        weight = rows[:, :-1].unflatten(1, (self.side, self.side, -1)).permute(0, 3, 1, 2)
        weight = weight.contiguous(memory_format=torch.channels_last)
        return Conv(weight, rows[:, -1].contiguous(), self.dilation)


class Network(Protocol):
    """A stack with its weights settled."""

    def __call__(self, inputs: Tensor, earlier: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The outputs for `inputs` (B, C, H, W), and the last layer's features.

        Those can be the `earlier` features of a second network, which uses them up.
        """


@dataclass(frozen=True)
class FloatNetwork:
    head: Conv
    body: list[Conv]
    tail: Conv

    def __call__(self, inputs: Tensor, earlier: Tensor | None = None) -> tuple[Tensor, Tensor]:
        # Clips with weights of their own lie side by side; those that share them are a batch.
        channels = self.head.weight.shape[1] * len(self.head.weight) // self.tail.weight.shape[1]
        grouped = inputs.reshape(-1, channels, *inputs.shape[2:])
        features = self.head(grouped.contiguous(memory_format=torch.channels_last))
        features = (features if earlier is None else features.add_(earlier)).relu_()
        for layer in self.body:
            features = layer(features).relu_()
        return self.tail(features).contiguous().view(len(inputs), -1, *inputs.shape[2:]), features


class Stack(nn.Module):
    def __init__(
        self, inputs: int, width: int, outputs: int, dilations: tuple[int, ...], experts: int
    ) -> None:
        super().__init__()
        self.head = ExpertConv(inputs, width, experts)
        self.layers = [
            ExpertConv(width, width, experts, dilation=dilation, gain=0.3, residual=True)
            for dilation in dilations
        ]
        self.body = nn.ModuleList(self.layers)
        self.tail = ExpertConv(width, outputs, experts, side=1, gain=0.01)

    def blended(self, blend: Tensor, dtype: torch.dtype) -> FloatNetwork:
        head, *body, tail = (
            layer.blended(blend, dtype) for layer in (self.head, *self.layers, self.tail)
        )
        return FloatNetwork(head, body, tail)
