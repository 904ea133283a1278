"""Time per stage."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from threading import local
from typing import TypeVar

T = TypeVar("T")


class Stopwatch:
    """Adds up each stage's own seconds. A stage inside another does not count for the outer one."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._thread = local()

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start, counted = time.perf_counter(), getattr(self._thread, "counted", 0.0)
        try:
            yield
        finally:
            elapsed = time.perf_counter() - start
            self.seconds[name] += elapsed - (getattr(self._thread, "counted", 0.0) - counted)
            self._thread.counted = counted + elapsed

    def timed(self, name: str, items: Iterable[T]) -> Iterator[T]:
        """`items`, with the time spent in making each counted for the stage."""
        source = iter(items)
        while True:
            with self.stage(name):
                item = next(source, None)
            if item is None:
                return
            yield item
