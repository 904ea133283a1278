"""How a destination stands, from its listings, heartbeats and records of failure."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from pipeline.errors import ObjectChanged
from pipeline.job import REPORT, RUN_NAME, RUNS, WORK
from pipeline.ledger import check_is_destination, read_ledger
from pipeline.pace import Position
from pipeline.presence import Heartbeat
from pipeline.records import Receipt
from pipeline.storage import Entry, Store

_READERS = 16


class Trouble(BaseModel, frozen=True):
    title: str
    cause: str


class Status(BaseModel, frozen=True):
    dest: str
    state: Literal["running", "stopped", "finished"]
    stopped_by: str | None
    done: int
    left: int
    """Of the latest run's titles."""
    under_way: int
    failed: list[Trouble]
    waiting: list[Trouble]
    runs: list[Position]
    """Those that are alive."""
    seconds_left: float | None
    """Of a stopped run, at the speed that it last had."""
    report: str | None


def read_status(dest: Store) -> Status:
    check_is_destination(dest)
    beats, ledger = _heartbeats(dest), read_ledger(dest)
    alive = [beat for entry, beat in beats if beat.is_alive(time.time() - entry.modified_s)]
    latest = [held.records[-1] for held in ledger.values() if held.records]
    setbacks = [entry for entry in latest if entry.key.startswith(WORK)]
    with ThreadPoolExecutor(_READERS) as readers:
        texts = filter(None, readers.map(lambda entry: _read(dest, entry), setbacks))
        rows = [Receipt.model_validate_json(text).title for text in texts]
    failed, waiting = (
        [
            Trouble(title=row.title, cause=row.error or "")
            for row in sorted(rows, key=lambda row: row.title)
            if row.status == kind
        ]
        for kind in ("failed", "waiting")
    )
    current = [(entry, beat) for entry, beat in beats if beat in alive] or beats[-1:]
    # Titles have ended since a heartbeat was written.
    left = max(
        [
            0,
            *(
                (beat.left or 0) - sum(own.modified_s > entry.modified_s for own in latest)
                for entry, beat in current
            ),
        ]
    )
    times = [own for _, beat in current if (own := beat.position.seconds_left) is not None]
    is_stopped = bool(left) and not alive
    return Status(
        dest=dest.url(),
        state="running" if alive else "stopped" if is_stopped else "finished",
        stopped_by=(beats[-1][1].stopped_by or "it was killed") if is_stopped else None,
        done=len(latest) - len(setbacks),
        left=left,
        under_way=sum(bool(held.keys("claim")) for held in ledger.values()) if alive else 0,
        failed=failed,
        waiting=waiting,
        runs=[beat.position for beat in alive],
        seconds_left=max(times, default=None) if left else None if alive else 0,
        report=dest.url(REPORT) if dest.stat(REPORT) else None,
    )


def _heartbeats(dest: Store) -> list[tuple[Entry, Heartbeat]]:
    """The newest last."""
    entries = [entry for entry in dest.list(RUNS) if RUN_NAME.fullmatch(entry.key)]
    texts = ((own, _read(dest, own)) for own in sorted(entries, key=lambda own: own.modified_s))
    return [(entry, Heartbeat.model_validate_json(text)) for entry, text in texts if text]


def _read(dest: Store, entry: Entry) -> bytes | None:
    """A run may be replacing it, or have removed it."""
    for _ in range(2):
        with suppress(ObjectChanged):
            return dest.read(entry.key)
    return None
