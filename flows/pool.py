"""Handing calls to a crew of actors, earliest title first, and again if they fail.

One thread owns all the state. Other threads, and Ray's replies, reach it through a queue.
"""

import math
from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from time import monotonic
from typing import Any, Self
from weakref import WeakKeyDictionary

from ray.exceptions import RayError

from flows.batch import Batch
from flows.crew import Crew, Hand, cause_of
from flows.posts import Post
from flows.worker import Briefing, Stage, Worker, WorkerFault
from pipeline.compute import Compute
from pipeline.errors import Stopped, StorageUnavailable, UpreelError
from pipeline.job import Job, Plan
from pipeline.progress import Progress

ATTEMPTS = 4
_TICK_S = 0.1
_FIRST_HIRES = 2


class WorkerDied(UpreelError):
    """A call ended every worker that it was given to."""


class Pool:
    def __init__(
        self,
        post: Post,
        briefing: Briefing,
        compute: Compute,
        progress: Progress,
        kind: type[Worker] = Worker,
    ) -> None:
        self._events = SimpleQueue[Callable[[], None]]()
        self._crew = Crew(post, briefing, compute.stall_seconds, progress, self._events.put, kind)
        self._progress, self._thread = progress, Thread(target=self._serve, daemon=True)
        self._budget_s = (compute.max_device_hours or math.inf) * 3600
        self._batches: list[Batch] = []
        self._last = WeakKeyDictionary[Hand, tuple[Batch, int]]()
        self._upscaling: dict[Hand, float] = {}
        self._ending, self._is_closed = Lock(), False
        self.workers = 0
        self.device_seconds = 0.0
        self.is_spent = False
        """Whether the device-hours are used up. Only segments are refused then."""
        self.failure: BaseException | None = None
        """Why the pool has closed of its own accord."""

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends every actor. Whoever waits for a call gets `Stopped`."""
        self._is_closed = True
        self._thread.join()

    def call(self, rank: int, stage: Stage, subject: Job | Plan) -> Any:
        ((_, result),) = self._results(Batch(rank, stage, subject, [0]))
        return result

    def upscale(self, rank: int, plan: Plan, indices: Sequence[int]) -> Iterator[int]:
        """Each segment as it is stored. If one fails, those not yet begun are dropped."""
        return (index for index, _ in self._results(Batch(rank, "upscale", plan, list(indices))))

    def _results(self, batch: Batch) -> Iterator[tuple[int, Any]]:
        with self._ending:
            if self._is_closed:
                raise Stopped
            self._events.put(lambda: insort(self._batches, batch, key=lambda own: own.rank))
        try:
            yield from iter(batch.results.get, None)
        except GeneratorExit:
            self._events.put(lambda: batch.give_up(Stopped()))
            raise
        if batch.error:
            raise batch.error

    def _serve(self) -> None:
        try:
            self._crew.hire_for(min(_FIRST_HIRES, self._crew.post.room or 1))
            watched_at = 0.0
            while not self._is_closed:
                with suppress(Empty):
                    self._events.get(timeout=_TICK_S)()
                    for _ in range(self._events.qsize()):
                        self._events.get()()
                if (now := monotonic()) > watched_at + _TICK_S:
                    watched_at = now
                    self._crew.watch(any(batch.waiting for batch in self._batches))
                self._hand_out(now)
        except BaseException as error:
            self.failure = error
        finally:
            self._end()

    def _end(self) -> None:
        with self._ending:
            self._is_closed = True
        with suppress(RayError):  # if Ray is gone, so are they
            self._crew.disband()
        while not self._events.empty():
            self._events.get()()
        for batch in self._batches:
            batch.give_up(Stopped())
            batch.results.put(None)

    def _hand_out(self, now: float) -> None:
        running_s = sum((now - since) / hand.lanes for hand, since in self._upscaling.items())
        self.is_spent = self.device_seconds + running_s >= self._budget_s
        idle, demand = self._crew.idle(), 0
        for batch in list(self._batches):
            batch.wake(now)
            if self.is_spent and batch.stage == "upscale" and (batch.waiting or batch.resting):
                batch.give_up(Stopped())
            while idle and batch.waiting:
                # The others stay idle, and are let go, when there is work for only a few.
                hand = max(idle, key=lambda hand: hand.active_at)
                idle.remove(hand)
                self._begin(hand, batch)
            demand += len(batch.waiting) + len(batch.running)
            if batch.is_over:
                self._batches.remove(batch)
                batch.results.put(None)
        self.workers = self._crew.size
        if demand > self.workers:
            self._crew.hire_for(demand)

    def _begin(self, hand: Hand, batch: Batch) -> None:
        earlier, last = self._last.get(hand, (None, None))
        index, frames_before = batch.take(last if earlier is batch else None), hand.frames
        self._last[hand], hand.active_at = (batch, index), monotonic()
        if batch.stage == "upscale":
            self._upscaling[hand] = hand.active_at

        def end(succeeded: bool) -> None:
            hand.on_loss, hand.active_at = None, monotonic()
            batch.running.remove(index)
            since = self._upscaling.pop(hand, hand.active_at)
            self.device_seconds += (hand.active_at - since) / hand.lanes
            if not succeeded and hand.frames > frames_before:
                self._progress.advanced(frames_before - hand.frames)

        def lost(cause: str) -> None:
            end(succeeded=False)
            what = f"{batch.describe(index)} lost its worker"
            if cause:
                self._note(batch, f"{what}: {cause}")
            died = WorkerDied(f"{what} {ATTEMPTS} times: {cause}")
            self._retry(batch, index, died if cause else None)

        def settle(reply: tuple[Any, int], error: BaseException | None) -> None:
            if error is None:
                self._crew.count_frames(hand, reply[1])
                end(succeeded=True)
                batch.results.put((index, reply[0]))
            elif isinstance(error, WorkerFault) or not isinstance(error, UpreelError):
                self._crew.dismiss(hand, cause_of(error))
            elif isinstance(error, StorageUnavailable):
                end(succeeded=False)
                self._retry(batch, index, error)
            else:
                end(succeeded=False)
                batch.give_up(error)

        hand.on_loss = lost
        arguments = (batch.subject, index) if batch.stage == "upscale" else (batch.subject,)
        self._crew.call(hand, "perform", (batch.stage, hand.threads, *arguments), settle)

    def _retry(self, batch: Batch, index: int, fault: BaseException | None) -> None:
        """With no `fault`, the attempt does not count."""
        batch.failures[index] += bool(fault)
        if fault and batch.failures[index] >= ATTEMPTS:
            batch.give_up(fault)
        elif not batch.error:
            batch.resting[index] = monotonic() + 2 ** batch.failures[index] / 2

    def _note(self, batch: Batch, text: str) -> None:
        job = batch.subject.job if isinstance(batch.subject, Plan) else batch.subject
        self._progress.noted(f"{job.title.name}: {text}")
