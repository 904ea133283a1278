"""Overlapping the steps of a stream."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

from vsr.runtime import thread_pool

T = TypeVar("T")


@contextmanager
def running_ahead(items: Iterator[T], depth: int) -> Iterator[Iterator[T]]:
    """`items`, made on a thread that keeps up to `depth` of them ready."""
    thread = thread_pool(1, torch.get_num_threads())

    def ready() -> Iterator[T]:
        coming = deque(thread.submit(next, items, None) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item

    try:
        yield ready()
    finally:
        thread.shutdown(cancel_futures=True)
