"""A pool's actors: hired as work waits, watched for signs of life, and let go when idle.

An actor that no node can hold yet is what makes an autoscaler add one, so some are always asked
for while work waits. They end with the driver, so a killed run holds no node.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import ray
from ray.exceptions import ActorUnschedulableError, OutOfMemoryError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from flows.posts import LONGEST_FIRST_WAIT_S, Post
from flows.worker import Berth, Briefing, Worker
from pipeline.errors import StorageUnavailable, UpreelError
from pipeline.progress import Progress

IDLE_S = 60.0
_LEAST_GROWTH = 4
_MOST_FAILED_STARTS, _LONGEST_PAUSE_S = 5, 60
_PATIENCE_S = 60
_PULSE_S, _PULSES_PER_S = 0.5, 50
# Ray starts its threads before `keep_freed_memory` can run, and they would fault in every buffer.
_RUNTIME = {"env_vars": {"MALLOC_ARENA_MAX": "1"}}

Outcome = Callable[[Any, BaseException | None], None]
"""Takes a call's result, or its error."""


class NoWorkers(UpreelError):
    """The cluster cannot start any."""


@dataclass(eq=False)
class Hand:
    actor: Any
    threads: int
    host: "Hand | None" = None
    """The one whose GPU this shares."""
    berth: Berth | None = None
    """None until it has started."""
    lanes: int = 1
    on_loss: Callable[[str], None] | None = None
    """While it is at work: what to do, given the cause, if it dies or stalls."""
    active_at: float = field(default_factory=monotonic)
    """When it was hired, or last began, ended or advanced anything."""
    beats: int = 0
    frames: int = 0
    pulse_due_at: float = 0


@dataclass
class Crew:
    """Only the pool's thread calls this. `later` brings a function to that thread."""

    post: Post
    briefing: Briefing
    stall_s: float
    progress: Progress
    later: Callable[[Callable[[], None]], None]
    kind: type[Worker] = Worker

    def __post_init__(self) -> None:
        self._class, self.hands = ray.remote(self.kind), list[Hand]()
        self._has_started = self._has_complained = False
        self._failed_starts, self._failed_at, self._served_at = 0, 0.0, monotonic()

    def idle(self) -> list[Hand]:
        return [hand for hand in self.hands if hand.berth and not hand.on_loss]

    @property
    def size(self) -> int:
        return sum(hand.berth is not None for hand in self.hands)

    def call(self, hand: Hand, method: str, arguments: tuple[Any, ...], then: Outcome) -> None:
        """`then` is not called for one that has been let go meanwhile."""

        def settle(future: Future[Any]) -> None:
            if hand in self.hands:
                error = future.exception()
                cause = error.cause if isinstance(error, RayTaskError) else error
                then(None if error else future.result(), cause)

        future = getattr(hand.actor, method).remote(*arguments).future()
        future.add_done_callback(lambda done: self.later(lambda: settle(done)))

    def hire_for(self, demand: int) -> None:
        """`demand` counts the calls that are running or waiting."""
        post = self.post
        if monotonic() < self._failed_at + min(_LONGEST_PAUSE_S, 2**self._failed_starts - 1):
            return
        hosts = [hand for hand in self.hands if not hand.host]
        started = [host for host in hosts if host.berth]
        most_hosts = max(post.room, 2 * len(started), len(started) + _LEAST_GROWTH)
        most_hosts = math.ceil(min(most_hosts, post.most / (post.lanes or 1)))
        for _ in range(min(most_hosts - len(hosts), int(min(demand, post.most)) - len(self.hands))):
            self._hire(None)
        for host in (host for host in started if host.lanes > 1):
            placed = sum(bool(hand.berth or hand.host) for hand in self.hands)
            has_room = len(self._guests(host)) + 1 < host.lanes and len(self.hands) < post.most
            if has_room and placed < demand:
                self._hire(host)

    def watch(self, is_needed: bool) -> None:
        """`is_needed` is whether calls are waiting."""
        now = monotonic()
        for hand in list(self.hands):
            quiet_s = now - hand.active_at
            if hand.on_loss or (is_needed and not hand.berth):
                if quiet_s > self.stall_s + _PATIENCE_S * (not hand.berth):
                    self.dismiss(hand, f"no progress in {self.stall_s:g} s")
            elif quiet_s > IDLE_S and not is_needed and not self._guests(hand):
                self.dismiss(hand)
            if hand.berth and now >= hand.pulse_due_at and hand in self.hands:
                self._take_pulse(hand)
        if self.size or not is_needed:
            self._served_at, self._has_complained = now, False
        elif now - self._served_at > _PATIENCE_S:
            lack = f"Ray has no free {'GPU' if self.post.holds_gpu else 'CPU'} for a worker"
            # Spot nodes can be gone for hours, but a cluster that never had any may never have.
            if not self._has_started and now - self._served_at > LONGEST_FIRST_WAIT_S:
                raise NoWorkers(lack)
            if not self._has_complained:
                self._has_complained = True
                self.progress.noted(f"waiting: {lack}")

    def dismiss(self, hand: Hand, cause: str = "") -> None:
        if hand not in self.hands:
            return
        self.hands.remove(hand)
        ray.kill(hand.actor)
        if hand.on_loss:
            hand.on_loss(cause)
        # Ray will give its GPU to another. Those that shared it are not to blame for anything.
        for guest in self._guests(hand):
            self.dismiss(guest)

    def disband(self) -> None:
        """Replies that are still on their way are ignored."""
        hands, self.hands = self.hands, []
        for hand in hands:
            ray.kill(hand.actor)

    def _guests(self, host: Hand) -> list[Hand]:
        return [hand for hand in self.hands if hand.host is host] if host.lanes > 1 else []

    def _hire(self, host: Hand | None) -> None:
        options: dict[str, Any] = dict(self.post.resources)
        shared = host and host.berth
        if shared:
            place = NodeAffinitySchedulingStrategy(shared.node_id, soft=False)
            options = {"num_cpus": 0, "scheduling_strategy": place}
        actor = self._class.options(max_concurrency=2, runtime_env=_RUNTIME, **options).remote()
        hand = Hand(actor, host.threads if host else self.post.threads, host)
        self.hands.append(hand)
        arguments = self.post.device, self.briefing, shared.gpus if shared else None
        self.call(hand, "start", arguments, lambda *outcome: self._started(hand, *outcome))

    def _started(self, hand: Hand, berth: Berth, error: BaseException | None) -> None:
        if error:
            self._failed_to_start(hand, error)
            return
        hand.berth, hand.active_at = berth, monotonic()
        self._has_started, self._failed_starts = True, 0
        if hand.host:
            hand.lanes = hand.host.lanes
        elif self.post.holds_gpu:
            node = next(node for node in ray.nodes() if node["NodeID"] == berth.node_id)
            hand.lanes, hand.threads = self.post.on_node(node["Resources"], berth.gpu_bytes)

    def _failed_to_start(self, hand: Hand, error: BaseException) -> None:
        self.dismiss(hand)
        if hand.active_at > self._failed_at:  # those that were hired together count once
            self._failed_starts, self._failed_at = self._failed_starts + 1, monotonic()
        if isinstance(error, StorageUnavailable | ActorUnschedulableError):
            return
        complaint = f"a worker could not start: {cause_of(error)}"
        # Once one has started, the fault is a node's and not the run's.
        if self._has_started:
            self.progress.noted(complaint)
        elif isinstance(error, UpreelError):
            raise error
        elif self._failed_starts >= _MOST_FAILED_STARTS:
            raise NoWorkers(complaint)

    def _take_pulse(self, hand: Hand) -> None:
        def note(pulse: tuple[int, int], error: BaseException | None) -> None:
            if error:
                self.dismiss(hand, cause_of(error))
                return
            hand.pulse_due_at = monotonic() + max(_PULSE_S, len(self.hands) / _PULSES_PER_S)
            if pulse[0] != hand.beats and hand.on_loss:
                hand.active_at = monotonic()
            hand.beats = pulse[0]
            self.count_frames(hand, pulse[1])

        hand.pulse_due_at = math.inf
        self.call(hand, "pulse", (), note)

    def count_frames(self, hand: Hand, frames: int) -> None:
        if frames > hand.frames and hand.on_loss:
            self.progress.advanced(frames - hand.frames)
        hand.frames = max(frames, hand.frames)


def cause_of(error: BaseException) -> str:
    """Ray's messages run to a page."""
    if isinstance(error, OutOfMemoryError):
        return "its node ran out of memory"
    if isinstance(error, RayError) and not getattr(error, "actor_init_failed", False):
        return "its process ended, as when memory runs out or a node is lost"
    return str(error).strip().rpartition("\n")[2]
