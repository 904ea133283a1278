"""The one training loop, for priors and for self-training."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vsr import pulse
from vsr.models.base import Lesson


@dataclass(frozen=True)
class Schedule:
    """The learning rate: a short rise, a plateau, then a straight fall to zero."""

    steps: int
    peak: float
    warm_up_steps: int = 40

    def rate(self, step: int) -> float:
        return self.peak * min((step + 1) / self.warm_up_steps, 1, (1 - step / self.steps) / 0.7)

    def rates(self, steps: range) -> Iterator[float]:
        return map(self.rate, steps)


def fit(
    network: nn.Module,
    losses: Callable[[Lesson], dict[str, Tensor]],
    lessons: Iterator[Lesson],
    descend: Callable[[float], None],
    rates: Iterable[float],
) -> list[float]:
    """Take a step at each of `rates`, and return the loss at each."""
    history = []
    network.train()
    for rate in rates:
        loss = torch.stack(list(losses(next(lessons)).values())).sum()
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        descend(rate)
        # Reading a loss makes a GPU finish its queue, so they are all read at the end.
        history.append(loss.detach())
        pulse.beat()
    network.eval()
    return [float(loss) for loss in history]
