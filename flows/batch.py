"""The calls that one title has with a pool, and which of them a worker gets next."""

from bisect import bisect_left, insort
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from queue import SimpleQueue
from typing import Any

from flows.worker import Stage


@dataclass(eq=False)
class Batch:
    rank: int
    """The title's place in the catalog."""
    stage: Stage
    subject: Any
    waiting: list[int]
    """Segments, in order. The other stages have one call."""
    running: set[int] = field(default_factory=set)
    resting: dict[int, float] = field(default_factory=dict)
    """When each that has failed may be tried again."""
    failures: Counter[int] = field(default_factory=Counter)
    error: BaseException | None = None
    results: SimpleQueue[tuple[int, Any] | None] = field(default_factory=SimpleQueue)
    """None ends them."""

    def take(self, last: int | None) -> int:
        """For a worker whose `last` call was of this batch, or was not.

        Going on where it left off, a worker has the bytes and the training that it needs. So one
        that cannot starts where nobody is heading, or else halves the longest stretch.
        """
        place = bisect_left(self.waiting, -1 if last is None else last + 1)
        if last is None or self.waiting[place : place + 1] != [last + 1]:
            places = range(len(self.waiting))
            runs = [list(run) for _, run in groupby(places, lambda at: self.waiting[at] - at)]
            free = (run[0] for run in runs if self.waiting[run[0]] - 1 not in self.running)
            longest = max(runs, key=len)
            place = next(free, longest[len(longest) // 2])
        self.running.add(index := self.waiting.pop(place))
        return index

    def wake(self, now: float) -> None:
        for index in [index for index, due in self.resting.items() if due <= now]:
            del self.resting[index]
            insort(self.waiting, index)

    def give_up(self, error: BaseException) -> None:
        """Calls that are running go on, since what they store is kept."""
        self.error = self.error or error
        self.waiting.clear()
        self.resting.clear()

    @property
    def is_over(self) -> bool:
        return not (self.waiting or self.running or self.resting)

    def describe(self, index: int) -> str:
        return f"segment {index}" if self.stage == "upscale" else f"the {self.stage}"
