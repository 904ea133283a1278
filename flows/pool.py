"""A pool of Ray actors, each holding one device, fed with segments in catalog order."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, PriorityQueue
from threading import Event, Thread
from typing import Any, Self

import ray
from ray.exceptions import (
    ActorDiedError,
    ActorUnavailableError,
    OutOfMemoryError,
    RayError,
    RayTaskError,
)

from flows.remote import TASK_CPUS, SegmentWorker
from pipeline.compute import Compute
from pipeline.errors import UpreelError, UsageError
from pipeline.job import Plan
from pipeline.settings import Device

_ATTEMPTS = 3
_POLL_S = 0.25
_MEMORY_PER_WORKER = 2 << 30


class WorkerDied(UpreelError):
    """A segment ended every worker that it was given to."""


@dataclass(frozen=True)
class PoolShape:
    workers: int
    device: Device
    threads: int
    gpu_share: float

    @classmethod
    def fitting(cls, compute: Compute, resources: dict[str, float], node_cores: int) -> Self:
        """`resources` are the cluster's; `node_cores` those of its smallest node that has any."""
        gpus = 0 if compute.device == "cpu" else int(resources.get("GPU", 0))
        if compute.device == "cuda" and not gpus:
            raise UsageError("--device cuda: Ray finds no GPU")
        if not (cores := int(resources.get("CPU", 0))):
            raise UsageError("the Ray cluster offers no CPU")
        affordable = max(1, int(resources.get("memory", 0)) // _MEMORY_PER_WORKER)
        workers = compute.workers or gpus or min(cores, affordable)
        threads = max(1, min(node_cores, cores // workers))
        if gpus:
            return cls(workers, "auto", threads, 1 / -(-workers // gpus))
        return cls(workers, "cpu", threads, 0)


@dataclass(order=True)
class _Order:
    title_number: int
    index: int
    plan: Plan = field(compare=False)
    done: Future[None] = field(compare=False, default_factory=Future)


class WorkerPool:
    """Each actor has a thread here, which takes the earliest order and replaces a dead actor."""

    def __init__(self, compute: Compute, on_frames: Callable[[int], None]) -> None:
        resources = ray.cluster_resources()
        nodes = [node["Resources"].get("CPU") for node in ray.nodes() if node["Alive"]]
        node_cores = int(min(filter(None, nodes), default=1))
        self.shape = PoolShape.fitting(compute, resources, node_cores)
        self._cpus = min(self.shape.threads, resources["CPU"] / self.shape.workers)
        self._on_frames = on_frames
        self._orders: PriorityQueue[_Order] = PriorityQueue()
        self._closed = Event()
        self._threads = [Thread(target=self._serve) for _ in range(self.shape.workers)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join()

    def upscale(self, plan: Plan, indices: Sequence[int], title_number: int) -> None:
        """Wait for a title's segments. If one fails, those not yet begun are dropped."""
        orders = [_Order(title_number, index, plan) for index in indices]
        for order in orders:
            self._orders.put(order)
        try:
            for order in orders:
                while not wait([order.done], _POLL_S).done:
                    self._stop_if_closed()
                order.done.result()
        finally:
            for order in orders:
                order.done.cancel()

    def result(self, reference: Any, while_waiting: Callable[[], None] = lambda: None) -> Any:
        """`ray.get` that raises the remote code's own error, and gives up when the pool closes."""
        while not ray.wait([reference], timeout=_POLL_S)[0]:
            if self._closed.is_set():
                ray.cancel(reference)
            self._stop_if_closed()
            while_waiting()
        try:
            return ray.get(reference)
        except RayTaskError as error:
            raise error.cause from error

    def _stop_if_closed(self) -> None:
        if self._closed.is_set():
            raise CancelledError

    def _serve(self) -> None:
        actor = self._new_actor()
        while not self._closed.is_set():
            with suppress(Empty):
                order = self._orders.get(timeout=_POLL_S)
                if order.done.set_running_or_notify_cancel():
                    actor = self._fill(order, actor)
        ray.kill(actor)

    def _fill(self, order: _Order, actor: Any) -> Any:
        """Settle `order`, and return the actor that is alive afterwards."""
        for attempt in range(_ATTEMPTS):
            try:
                self._run(order, actor)
            except (ActorDiedError, ActorUnavailableError, OutOfMemoryError) as error:
                ray.kill(actor)
                self._closed.wait(2**attempt)
                actor, cause = self._new_actor(), str(error).strip().splitlines()[-1]
            except Exception as error:
                order.done.set_exception(error)
                return actor
            else:
                order.done.set_result(None)
                return actor
        died = f"segment {order.index} ended its worker {_ATTEMPTS} times: {cause}"
        order.done.set_exception(WorkerDied(died))
        return actor

    def _run(self, order: _Order, actor: Any) -> None:
        reported = 0

        def report(frames: int) -> None:
            nonlocal reported
            self._on_frames(frames - reported)
            reported = frames

        def poll() -> None:
            with suppress(RayError):
                report(ray.get(actor.frames_done.remote(), timeout=_POLL_S))

        try:
            self.result(actor.upscale.remote(order.plan, order.index), poll)
        except BaseException:
            report(0)
            raise
        report(order.plan.segment_frames[order.index])

    def _new_actor(self) -> Any:
        shape = self.shape
        actor = ray.remote(SegmentWorker).options(
            num_cpus=self._cpus * (1 - TASK_CPUS), num_gpus=shape.gpu_share, max_concurrency=2
        )
        return actor.remote(shape.device, shape.threads)
