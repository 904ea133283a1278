"""The Prefect flow. Prefect tracks titles; the pools that the flow owns track their calls."""

from contextlib import ExitStack
from contextvars import ContextVar
from dataclasses import dataclass, field

from prefect import State, flow
from prefect.states import Cancelled, Failed

from flows.environment import keep_ray_on_loopback
from flows.mock_s3 import MockBucket
from flows.reporting import RunCancelled, RunReport
from pipeline.backlog import Backlog, open_backlog
from pipeline.compute import Compute
from pipeline.progress import Progress
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.storage import open_store


@dataclass(frozen=True)
class Attendance:
    """What a caller in this process adds to a run. Prefect stores parameters, so these are not."""

    backlog: Backlog | None = None
    progress: Progress = field(default_factory=Progress)
    mock: MockBucket | None = None


attendance: ContextVar[Attendance] = ContextVar("attendance", default=Attendance())  # noqa: B039


@flow(name="upreel", persist_result=False)
def upscale_catalog(
    source: str,
    dest: str,
    settings: Settings = Settings(),  # noqa: B008
    compute: Compute = Compute(),  # noqa: B008
    selection: Selection = Selection(),  # noqa: B008
    overwrite: bool = False,
) -> State | None:
    """Upscale every title of the source that the destination does not hold yet.

    Args:
        source: A video, a folder, an s3:// prefix or a catalog file.
        dest: A folder or an s3:// prefix.
        settings: What decides an output's pixels.
        compute: Where the work runs, and for how long.
        selection: Which titles are taken up.
        overwrite: Replace output files that upreel did not write.
    """
    given = attendance.get()
    with ExitStack() as stack:
        # On a schedule, an empty inbox is no fault.
        backlog = given.backlog or stack.enter_context(
            open_backlog(
                source, open_store(dest), settings, selection, overwrite, may_be_empty=True
            )
        )
        summary = backlog.summary
        report = stack.enter_context(RunReport(summary, backlog.presence.pace, given.progress))
        if backlog.jobs:
            if not compute.cluster_address:
                keep_ray_on_loopback()
            from flows.staffing import work_off  # only now may Ray be imported

            try:
                work_off(backlog, compute, report, given.mock)
            except RunCancelled as error:
                summary.stopped_by, summary.was_cancelled = str(error), True
                return Cancelled(message=str(error))
    if failed := len(summary.failed):
        return Failed(message=f"{failed:,} of {len(summary.titles):,} titles failed")
    return None
