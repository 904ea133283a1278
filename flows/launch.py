"""Running the flow from this process, with whatever services it lacks."""

import logging
from contextlib import ExitStack, suppress

from flows.environment import keep_ray_on_loopback
from flows.prefect_server import local_prefect
from pipeline.backlog import open_backlog
from pipeline.errors import UpreelError, UsageError
from pipeline.order import Order
from pipeline.progress import Progress
from pipeline.storage import FolderStore, open_store
from pipeline.summary import Summary

logger = logging.getLogger(__name__)


def run_catalog(order: Order, mock_s3: bool, progress: Progress) -> Summary:
    store, compute = open_store(order.dest), order.compute
    if mock_s3 and not isinstance(store, FolderStore):
        raise UsageError("--mock-s3 copies its results to a folder, so DEST must be one")
    if mock_s3 and compute.cluster_address:
        raise UsageError("--mock-s3 serves this machine only, so it cannot go with --ray-address")
    with ExitStack() as services:
        # This finds a wrong source or destination, or that all is done, before any service starts.
        backlog = services.enter_context(
            open_backlog(order.source, store, order.settings, order.selection, order.overwrite)
        )
        for row in backlog.summary.failed if backlog.jobs else ():
            progress.noted(row.error or row.title)
        if not backlog.jobs:
            return backlog.summary
        if not compute.cluster_address:
            keep_ray_on_loopback()

        # Prefect's server is the slowest, and comes up in its own process while the rest start.
        wait_for_prefect = services.enter_context(local_prefect())
        from httpx import HTTPError
        from prefect.exceptions import CancelledRun, FailedRun

        from flows.catalog_flow import Attendance, attendance, upscale_catalog
        from flows.mock_s3 import mock_bucket
        from flows.ray_runtime import connected_ray

        if not logger.isEnabledFor(logging.INFO):
            logging.getLogger("prefect").setLevel(logging.CRITICAL)
        services.enter_context(connected_ray(compute.cluster_address))
        mock = services.enter_context(mock_bucket()) if mock_s3 else None
        services.callback(attendance.reset, attendance.set(Attendance(backlog, progress, mock)))
        wait_for_prefect()
        try:
            with suppress(FailedRun, CancelledRun):  # the summary tells of both
                upscale_catalog(**vars(order))
        except HTTPError as error:
            if backlog.summary.left and not backlog.summary.stopped_by:
                raise UpreelError("the Prefect server has stopped answering") from error
            progress.noted("the Prefect server could not be told how the run ended")
    return backlog.summary
