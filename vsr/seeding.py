"""Drawing a network's first weights from a seed, whatever other threads are doing."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

import torch

_drawing = Lock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers draw from one generator, which all threads share."""
    with _drawing, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield
