"""Opening a backlog's titles in order: enough to keep every worker busy, and no more."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from random import random
from time import monotonic, sleep

from flows.titles import Attendant, Ending
from pipeline.records import TitleRow

LONGEST_STREAK = 25
_MOST_OPEN = 2000
_TICK_S, _CLAIMED_REST_S = 0.25, 3.0


class Admission:
    def __init__(self, attendant: Attendant) -> None:
        self._attendant, self._backlog = attendant, attendant.backlog
        self._pools = {attendant.upscalers, attendant.helpers}
        self._coming = deque(range(len(self._backlog.jobs)))
        self._claimed = deque[tuple[float, int]]()
        """Titles that another run holds, and when to look again."""
        self._open: dict[Future[Ending], int] = {}
        self._allowance = self._backlog.selection.limit or math.inf
        self._done = self._failures = self._refusals = 0
        self._has_met_others = False

    def work_through(self, on_tick: Callable[[], None]) -> None:
        """Fills in the backlog's summary. However this ends, no title is at work afterwards."""
        with ThreadPoolExecutor(_MOST_OPEN, "title") as threads:
            try:
                while self._step(threads):
                    on_tick()
            finally:
                self._attendant.stopping.set()
                for pool in self._pools:
                    pool.close()
        for future in list(self._open):
            self._close(future)
        self._backlog.summary.titles.sort(key=lambda row: row.title)

    def _step(self, threads: ThreadPoolExecutor) -> bool:
        summary, upscalers = self._backlog.summary, self._attendant.upscalers
        self._backlog.presence.check()
        for failure in filter(None, (pool.failure for pool in self._pools)):
            raise failure
        if self._is_on_losing_streak() and summary.left:
            summary.stopped_by = f"{self._failures + self._refusals} titles in a row failed"
            return False
        room = 0 if upscalers.is_spent else min(self._allowance, 2 * upscalers.workers + 2)
        while len(self._open) < room and (rank := self._next()) is not None:
            attend, job = self._attendant.attend, self._backlog.jobs[rank]
            self._open[threads.submit(copy_context().run, attend, job, rank)] = rank
        if self._open:
            ended = wait(self._open, _TICK_S, FIRST_COMPLETED).done
            for future in sorted(ended, key=self._open.__getitem__):
                self._close(future)
        elif room and self._claimed:
            sleep(_TICK_S)
        else:
            if summary.left:
                summary.stopped_by = "--max-device-hours" if upscalers.is_spent else "--limit"
            return False
        return True

    def _next(self) -> int | None:
        if self._claimed and self._claimed[0][0] <= monotonic():
            return self._claimed.popleft()[1]
        return self._coming.popleft() if self._coming else None

    def _close(self, future: Future[Ending]) -> None:
        rank, ending = self._open.pop(future), future.result()
        summary, progress = self._backlog.summary, self._attendant.progress
        if ending.kind == "claimed":
            # Two runs that claim at one moment both step back, and must not do so in step.
            self._claimed.append((monotonic() + _CLAIMED_REST_S + random(), rank))
            if not self._has_met_others:
                self._has_met_others = True
                progress.noted("another run holds some titles; they are taken up if it ends")
        elif ending.kind != "stopped":
            self._allowance -= ending.took_work
            summary.left -= 1
            summary.already_done += ending.kind == "already done"
            if row := ending.row:
                summary.titles.append(row)
                self._count_toward_streak(row, rank, ending.is_refusal)
            progress.finished(self._backlog.jobs[rank].title.name, row)

    def _count_toward_streak(self, row: TitleRow, rank: int, is_refusal: bool) -> None:
        """Failures that are known must not end every later run at the same place."""
        if row.status == "done":
            self._done, self._failures, self._refusals = self._done + 1, 0, 0
        elif row.status == "failed" and rank < self._backlog.first_retry:
            self._refusals += is_refusal
            self._failures += not is_refusal

    def _is_on_losing_streak(self) -> bool:
        """Refusals cost no device time, and a sound archive can hold a folder of other files."""
        backlog, summary = self._backlog, self._backlog.summary
        known = summary.hopeless + len(backlog.jobs) - backlog.first_retry
        most_refusals = LONGEST_STREAK + self._done + summary.already_done + known
        return self._failures >= LONGEST_STREAK or self._refusals >= most_refusals
