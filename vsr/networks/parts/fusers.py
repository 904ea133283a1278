"""Ways to merge frames. The recurrent ones take clips (B, T, C, H, W)."""

import torch
from torch import Tensor, nn

from vsr.networks.parts.layers import Width, chain, conv, over_time, passing, prelu


def early_fusion(centre: Tensor, others: Tensor) -> Tensor:
    """Stack a frame with how its aligned neighbours differ from it.

    The next layer could undo that subtraction, but learns sooner without so many near copies.
    """
    changes = others.unflatten(0, (len(centre), -1)) - centre[:, None]
    return torch.cat([centre, changes.flatten(1, 2)], 1)


def middle_last(centre: Tensor, others: Tensor) -> Tensor:
    """The order in which aligned frames enter a recurrence: the wanted one has the last word."""
    return torch.cat([others.unflatten(0, (len(centre), -1)), centre[:, None]], 1)


class ConvLstm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_input = conv(width, 4 * width)
        self.from_state = conv(width, 4 * width, gain=0.3, bias=False)

    def forward(self, clips: Tensor) -> Tensor:
        outputs: list[Tensor] = []
        cell = clips.new_zeros(())
        for gates in over_time(self.from_input, clips).unbind(1):
            gates = gates + self.from_state(outputs[-1]) if outputs else gates
            admit, news, forget, emit = gates.chunk(4, 1)
            cell = cell * (forget + 1).sigmoid() + admit.sigmoid() * news.tanh()
            outputs.append(emit.sigmoid() * cell.tanh())
        return torch.stack(outputs, 1)


class MultiMemoryBlock(nn.Module):
    def __init__(self, n: Width) -> None:
        super().__init__()
        self.squeeze = chain(n(64), n(16), act=prelu)
        self.memories = nn.ModuleList(ConvLstm(n(16) * times) for times in (1, 2, 4))
        self.merge = conv(8 * n(16), n(64), gain=0.2)

    def forward(self, clips: Tensor) -> Tensor:
        dense = over_time(self.squeeze, clips)
        for memory in self.memories:
            dense = torch.cat([dense, memory(dense)], 2)
        return clips + over_time(self.merge, dense)


class RecurrentConv(nn.Module):
    """A layer that also convolves its own state of the step before."""

    def __init__(self, inputs: int, outputs: int, state_side: int) -> None:
        super().__init__()
        self.from_input = (passing if inputs == outputs else conv)(inputs, outputs)
        self.from_state = conv(outputs, outputs, state_side, gain=0.05, bias=False)

    def forward(self, clips: Tensor) -> Tensor:
        states: list[Tensor] = []
        for step in over_time(self.from_input, clips).unbind(1):
            states.append((step + self.from_state(states[-1]) if states else step).relu())
        return torch.stack(states, 1)


class TwoWay(nn.Module):
    """One recurrence from the first frame and one from the last, which meet in the middle."""

    def __init__(self, onward: nn.Module, backward: nn.Module) -> None:
        super().__init__()
        self.onward, self.backward = onward, backward

    def forward(self, clips: Tensor) -> Tensor:
        steps = clips.shape[1] // 2 + 1
        ends = self.onward(clips[:, :steps]), self.backward(clips.flip(1)[:, :steps])
        return torch.cat([end[:, -1] for end in ends], 1)
