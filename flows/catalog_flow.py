"""The Prefect flow. Prefect tracks titles; the pool that the flow owns tracks their segments."""

from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from flows.mock_s3 import MockBucket
from flows.pool import WorkerPool
from flows.ray_runtime import connected_ray
from flows.remote import publish_title, renew_title, scan_title
from pipeline.backlog import Summary, find_backlog
from pipeline.compute import Compute
from pipeline.datasets import rebuild_summaries
from pipeline.errors import UpreelError
from pipeline.job import Job
from pipeline.ledger import record_failure
from pipeline.progress import Progress
from pipeline.records import TitleRow
from pipeline.settings import Settings
from pipeline.storage import open_store


@dataclass(frozen=True)
class Attendance:
    """What a caller in this process adds to a run. Prefect stores parameters, so these are not."""

    progress: Progress = field(default_factory=Progress)
    mock: MockBucket | None = None


attendance: ContextVar[Attendance] = ContextVar("attendance", default=Attendance())  # noqa: B039


class TitlesFailed(UpreelError):
    """Raised once all titles have ended, so that Prefect does not show such a run as a success."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(f"{len(summary.failed)} of {len(summary.titles)} titles failed")
        self.summary = summary


@flow(name="upreel", task_runner=ThreadPoolTaskRunner(), persist_result=False)
def upscale_catalog(
    source: str,
    dest: str,
    settings: Settings = Settings(),  # noqa: B008
    compute: Compute = Compute(),  # noqa: B008
    overwrite: bool = False,
) -> Summary:
    """Upscale every title of `source` that `dest` does not hold yet."""
    backlog = find_backlog(source, open_store(dest), settings, overwrite)
    rows: list[TitleRow] = []
    try:
        if backlog.jobs:
            progress = attendance.get().progress
            progress.started({job.title.name: job.title.entry.size for job in backlog.jobs})
            with (
                connected_ray(compute.cluster_address),
                WorkerPool(compute, progress.advanced) as pool,
            ):
                rows = _work_through(backlog.jobs, pool)
    finally:
        rebuild_summaries(backlog.dest)
    summary = backlog.summary(rows)
    if summary.failed:
        raise TitlesFailed(summary)
    return summary


def _work_through(jobs: list[Job], pool: WorkerPool) -> list[TitleRow]:
    """Enough titles are open to keep every worker busy, and no more."""
    rows: dict[int, TitleRow] = {}
    open_titles: dict[PrefectFuture[TitleRow | None], int] = {}

    def close_one() -> None:
        future = next(as_completed(list(open_titles)))
        number = open_titles.pop(future)
        outcome = future.result(raise_on_failure=False)
        if isinstance(outcome, BaseException):
            outcome = record_failure(jobs[number], _one_line(outcome)).title
        if outcome:
            rows[number] = outcome
        attendance.get().progress.finished(jobs[number].title.name, outcome)

    for number, job in enumerate(jobs):
        if len(open_titles) >= pool.shape.workers + 2:
            close_one()
        title_task = upscale_title.with_options(name=job.title.name)
        # Quoted, so that Prefect does not search them for futures.
        arguments: tuple[Any, Any, int] = quote(job), quote(pool), number
        open_titles[title_task.submit(*arguments)] = number
    while open_titles:
        close_one()
    return [rows[number] for number in sorted(rows)]


@task(cache_policy=NO_CACHE, persist_result=False)
def upscale_title(job: Job, pool: WorkerPool, number: int) -> TitleRow | None:
    """The title's row, or None if it turns out to be done."""
    progress, mock = attendance.get().progress, attendance.get().mock
    if job.earlier_receipts and pool.result(renew_title.remote(job)):
        return None
    with mock.relaying(job) if mock else nullcontext(job) as work:
        plan = pool.result(scan_title.remote(work))
        missing = plan.missing_segments()
        progress.scanned(job.title.name, sum(plan.segment_frames[index] for index in missing))
        pool.upscale(plan, missing, number)
        row: TitleRow = pool.result(publish_title.remote(plan))
    return row


def _one_line(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, UpreelError) else f"{type(error).__name__}: {text}"
