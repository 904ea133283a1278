"""Building blocks of the networks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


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

    def forward(self, x: Tensor, blend: Tensor) -> Tensor:
        clips, experts = blend.shape
        base = (self.shared + self.identity).flatten()
        rows = torch.addmm(base, blend, self.experts.view(experts, -1)).to(x.dtype)
        rows = rows.view(-1, self.shared.shape[1])
        weight = rows[:, :-1].unflatten(1, (self.side, self.side, -1)).permute(0, 3, 1, 2)
        padding = self.side // 2 * self.dilation
        return F.conv2d(x, weight, rows[:, -1].contiguous(), 1, padding, self.dilation, clips)


def side_by_side(x: Tensor, dtype: torch.dtype) -> Tensor:
    """(B, C, H, W) as channels-last (1, B · C, H, W)."""
    # Casting and transposing each vectorise alone, but not together.
    return x.flatten(0, 1)[None].to(dtype).contiguous(memory_format=torch.channels_last)
