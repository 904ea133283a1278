"""Building blocks of the networks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_HAS_ONEDNN = torch.backends.mkldnn.is_available()


class ExpertConv(nn.Module):
    """A convolution whose weights are a shared set plus a blend of experts, one blend per clip.

    Blending by the degradation gives each kind of footage a network of its own, at the cost of
    one. Clips lie side by side along the channels, as `side_by_side` puts them. `residual` adds
    the input to the output inside the weights, where that costs no pass over memory.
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

    def forward(self, x: Tensor, blend: Tensor, *, relu: bool) -> Tensor:
        clips, experts = blend.shape
        base = (self.shared + self.identity).flatten()
        rows = torch.addmm(base, blend, self.experts.view(experts, -1)).to(x.dtype)
        rows = rows.view(-1, self.shared.shape[1])
        weight = rows[:, :-1].unflatten(1, (self.side, self.side, -1)).permute(0, 3, 1, 2)
        bias, padding = rows[:, -1].contiguous(), self.side // 2 * self.dilation
        if relu and x.is_cpu and _HAS_ONEDNN and not torch.is_grad_enabled():
            # The operator that `torch.compile` would choose, without needing a compiler.
            layout = [padding] * 2, [1, 1], [self.dilation] * 2, clips
            return torch.ops.mkldnn._convolution_pointwise(x, weight, bias, *layout, "relu", [], "")
        y = F.conv2d(x, weight, bias, 1, padding, self.dilation, clips)
        return y.relu_() if relu else y


def side_by_side(x: Tensor) -> Tensor:
    """(B, C, H, W) as channels-last (1, B · C, H, W)."""
    return x.flatten(0, 1)[None].contiguous(memory_format=torch.channels_last)
