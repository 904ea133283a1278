"""Seeing one title through: from finding whether it needs work to recording how it ended."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, Literal, TypeVar

from prefect import State, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Cancelled, Failed
from prefect.utilities.annotations import quote
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from flows.mock_s3 import MockBucket
from flows.pool import Pool
from pipeline.backlog import Backlog
from pipeline.errors import (
    BadSource,
    InColdStorage,
    ObjectChanged,
    Stopped,
    StorageUnavailable,
    UsageError,
    one_line,
)
from pipeline.filing import record_setback
from pipeline.job import Job, Setback
from pipeline.ledger import Holdings
from pipeline.presence import BEAT_S, Claimed
from pipeline.progress import Progress
from pipeline.records import TitleRow

T = TypeVar("T")

_RESTARTS, _STORAGE_ATTEMPTS = 3, 6
_WORKER_PATIENCE_S = 300
_COLD = "the source is in cold storage; --restore thaws it"
_THAWING = "the source is being thawed; run again when S3 has done so"
_ARRIVING = "the source is still being written"


@dataclass(frozen=True)
class Ending:
    kind: Literal["recorded", "already done", "claimed", "stopped"]
    row: TitleRow | None = None
    took_work: bool = False
    """Whether it counts toward `--limit`."""
    is_refusal: bool = False


@dataclass(frozen=True)
class Attendant:
    """Each open title has a thread in `attend`."""

    backlog: Backlog
    upscalers: Pool
    helpers: Pool
    """For the other stages. Without a GPU, the same pool."""
    progress: Progress
    mock: MockBucket | None
    stopping: Event = field(default_factory=Event)

    def attend(self, job: Job, rank: int) -> Ending:
        """Raises only what must end the whole run."""
        job = replace(job, dest=job.dest.staging_in(job.work_prefix))
        try:
            return self._ending_of(job, rank)
        except Claimed:
            return Ending("claimed")
        except Stopped:
            return Ending("stopped")

    def _ending_of(self, job: Job, rank: int) -> Ending:
        for _ in range(_RESTARTS):
            try:
                return self._patiently(lambda: self._claim_and_do(job, rank))
            except ObjectChanged as error:
                cause = str(error)
                self.progress.noted(f"{job.title.name}: starting again: {cause}")
            except (Claimed, Stopped, UsageError):
                raise
            except Exception as error:
                row = self._record(job, "failed", one_line(error))
                return Ending("recorded", row, took_work=True)
        return Ending("recorded", self._record(job, "waiting", cause))

    def _claim_and_do(self, job: Job, rank: int) -> Ending:
        # The listing may be weeks old.
        if (entry := job.source.stat(job.title.entry.key)) is None:
            return Ending("recorded", TitleRow(job.title.name, "failed", "the source is gone"))
        job = replace(job, title=replace(job.title, entry=entry))
        if self._is_arriving(job):
            return Ending("recorded", self._record(job, "waiting", _ARRIVING))
        with self.backlog.presence.claiming(job.title.id) as (claim_key, held):
            job = replace(job, claim_key=claim_key)
            try:
                return self._do(job, held, rank)
            except InColdStorage:
                return self._await_thaw(job)
            except BadSource as error:
                row = self._record(job, "refused", str(error))
                return Ending("recorded", row, took_work=True, is_refusal=True)

    def _do(self, job: Job, held: Holdings, rank: int) -> Ending:
        since_s = self.backlog.done_since_s(job)
        if held.is_done(job, since_s):
            job.dest.delete(held.spent(job.settings.key))
            return Ending("already done")
        if job.title.entry.temperature != "warm":
            raise InColdStorage
        if held.valid_receipts(since_s) and self.helpers.call(rank, "renew", job):
            return Ending("already done")
        outcome: list[TitleRow | Exception] = []
        arguments: Any = job.title.name, lambda: self._upscale(job, rank), quote(outcome)
        title_task(*arguments, return_state=True)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return Ending("recorded", outcome[0], took_work=True)

    def _upscale(self, job: Job, rank: int) -> TitleRow:
        # A worker waits with what it has computed, where giving up would mean computing it again.
        source, dest = (store.outwaiting(_WORKER_PATIENCE_S) for store in (job.source, job.dest))
        job = replace(job, source=source, dest=dest)
        with self.mock.relaying(job) if self.mock else nullcontext() as relay:
            plan = self.helpers.call(rank, "scan", relay.job if relay else job)
            missing = plan.missing_segments()
            frames = sum(plan.segment_frames[index] for index in missing)
            self.progress.scanned(job.title.name, frames)
            for index in self.upscalers.upscale(rank, plan, missing):
                if relay:
                    relay.keep(plan, index)
            row: TitleRow = self.helpers.call(rank, "publish", plan)
        return row

    def _is_arriving(self, job: Job) -> bool:
        entry, settle_s = job.title.entry, self.backlog.selection.settle_seconds
        wait_s = min(settle_s, entry.modified_s + settle_s - time.time())
        if wait_s <= 0 or not job.source.shows_unfinished_files:
            return False
        self._pause(wait_s)
        if (now := job.source.stat(entry.key)) is None:
            raise ObjectChanged("the source is gone")
        return (now, now.modified_s) != (entry, entry.modified_s)

    def _await_thaw(self, job: Job) -> Ending:
        entry, restore = job.title.entry, self.backlog.selection.restore
        if restore and entry.temperature != "thawing":
            job.source.thaw(entry.key)
        cause = _THAWING if restore or entry.temperature == "thawing" else _COLD
        return Ending("recorded", self._record(job, "waiting", cause), took_work=restore)

    def _record(self, job: Job, kind: Setback, cause: str) -> TitleRow:
        return self._patiently(lambda: record_setback(job, kind, cause))

    def _patiently(self, work: Callable[[], T]) -> T:
        def outwait(seconds: float) -> None:
            """While the whole destination is down, no attempt is used up."""
            self._pause(seconds)
            while not self.backlog.presence.is_heard:
                self._pause(BEAT_S / 4)

        return Retrying(
            retry=retry_if_exception_type(StorageUnavailable),
            stop=stop_after_attempt(_STORAGE_ATTEMPTS),
            wait=wait_random_exponential(min=1, max=30),
            sleep=outwait,
            reraise=True,
        )(work)

    def _pause(self, seconds: float) -> None:
        if self.stopping.wait(seconds):
            raise Stopped


@task(
    name="title",
    task_run_name="{title}",
    cache_policy=NO_CACHE,
    persist_result=False,
)
def title_task(
    title: str, work: Callable[[], TitleRow], outcome: list[TitleRow | Exception]
) -> State | None:
    """What Prefect shows of a title. It keeps every result until the flow ends, so gets none."""
    try:
        outcome.append(work())
    except Exception as error:
        outcome.append(error)
        is_postponed = isinstance(error, Stopped | ObjectChanged | InColdStorage)
        return (Cancelled if is_postponed else Failed)(message=one_line(error) or "the run stopped")
    return None
