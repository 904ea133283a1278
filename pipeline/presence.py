"""How runs on one destination keep out of each other's way.

A run rewrites a heartbeat while it lives, and claims each title before it touches it. A claim
counts for as long as its run's heartbeat does, so a run that is killed blocks nothing for long.
"""

import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from threading import Event, Thread
from typing import Self

import psutil
from pydantic import BaseModel

from pipeline.errors import NoAccess, ObjectChanged, Stopped, StorageError, UpreelError
from pipeline.job import RUN_NAME, RUNS, work_prefix
from pipeline.ledger import Holdings
from pipeline.pace import Pace, Position
from pipeline.storage import Store
from pipeline.summary import Summary

BEAT_S, SILENCE_UNTIL_DEAD_S = 10.0, 60.0
_LONGEST_OUTAGE_S, _RATE_SPAN_S = 3600, 1800


class Claimed(UpreelError):
    """Another run is at work on the title."""


class Heartbeat(BaseModel, frozen=True):
    machine: list[str | float]
    pid: int
    left: int | None = None
    """The titles that the run has yet to see through, once it knows."""
    position: Position = Position()
    stopped_by: str | None = None
    """A run that ends with titles left says why, and leaves this behind for `status`."""

    def is_alive(self, age_s: float) -> bool:
        if self.stopped_by or age_s > SILENCE_UNTIL_DEAD_S:
            return False
        return self.machine != _machine() or _is_running(self.pid)


class Presence:
    def __init__(self, dest: Store) -> None:
        self._dest, self._id = dest, secrets.token_hex(8)
        self.pace = Pace(_RATE_SPAN_S)
        self._summary: Summary | None = None
        self.key = _heartbeat_key(self._id)
        self.is_heard = True
        """Whether the latest heartbeat reached the destination."""
        self._failure: StorageError | None = None
        self._heard_at = time.monotonic()
        self._numbers, self._released = count(), set[str]()
        self._ended, self._thread = Event(), Thread(target=self._keep_beating, daemon=True)

    def __enter__(self) -> Self:
        """Also shows, before any work, that the destination can be written."""
        self._beat()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        self._thread.join()
        with suppress(StorageError):
            if self._summary and self._summary.left and (self._summary.stopped_by or exception[0]):
                self._beat(self._summary.stopped_by or "it was interrupted")
            else:
                self._dest.delete([*self._released, self.key])

    def tell_of(self, summary: Summary) -> None:
        """From now on, each heartbeat says how far the run is."""
        self._summary = summary
        self._beat()

    def check(self) -> None:
        """Raise if the destination is lost for good."""
        lasting = time.monotonic() - self._heard_at > _LONGEST_OUTAGE_S
        if (failure := self._failure) and (lasting or isinstance(failure, NoAccess)):
            raise failure

    @contextmanager
    def claiming(self, title_id: str) -> Iterator[tuple[str, Holdings]]:
        """The claim's key, and what the destination now holds of the title; or `Claimed`.

        Each run writes its claim before it looks for others', so at most one finds none.
        """
        key = f"{work_prefix(title_id)}{self._id}.{next(self._numbers)}.claim"
        try:
            self._dest.write(key, b"")
            held = Holdings.of(self._dest, title_id)
            if any(self.is_alive(name["run"]) for name, _ in held.named("claim")):
                raise Claimed
            self._dest.delete(set(held.keys("claim", "draft")) - {key})
            yield key, held
        except Stopped:
            with suppress(StorageError):  # its workers were ended in mid-write
                self._dest.delete(Holdings.of(self._dest, title_id).keys("draft"))
            raise
        finally:
            try:
                self._dest.delete([key])
            except StorageError:
                self._released.add(key)

    def other_runs(self) -> dict[str, bool]:
        """The keys of their heartbeats, and whether each is alive."""
        names = filter(None, (RUN_NAME.fullmatch(entry.key) for entry in self._dest.list(RUNS)))
        return {name[0]: self.is_alive(name["run"]) for name in names if name[0] != self.key}

    def is_alive(self, run_id: str) -> bool:
        """Of another run. Ages are by the store's clock, since machines' clocks differ."""
        key = _heartbeat_key(run_id)
        if key == self.key or (theirs := self._dest.stat(key)) is None:
            return False
        own = self._dest.stat(self.key)
        with suppress(ObjectChanged):
            age_s = own.modified_s - theirs.modified_s if own else 0
            return Heartbeat.model_validate_json(self._dest.read(key)).is_alive(age_s)
        return self._dest.stat(key) is not None

    def _beat(self, stopped_by: str | None = None) -> None:
        beat = Heartbeat(
            machine=_machine(),
            pid=os.getpid(),
            left=self._summary.left if self._summary else None,
            position=self.pace.position,
            stopped_by=stopped_by,
        )
        self._dest.write(self.key, beat.model_dump_json().encode())
        for key in list(self._released):
            self._dest.delete([key])
            self._released.discard(key)

    def _keep_beating(self) -> None:
        while not self._ended.wait(BEAT_S):
            try:
                self._beat()
            except StorageError as error:
                self._failure, self.is_heard = error, False
            else:
                self._failure, self.is_heard, self._heard_at = None, True, time.monotonic()


def _heartbeat_key(run_id: str) -> str:
    return f"{RUNS}{run_id}.json"


def _machine() -> list[str | float]:
    """Containers can share a host's name, but not their first process."""
    with suppress(psutil.Error):
        return [socket.gethostname(), psutil.Process(1).create_time()]
    return [socket.gethostname()]


def _is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return bool(psutil.pid_exists(pid))
