"""Running the flow from this process, with whatever services it lacks."""

import logging
from contextlib import ExitStack

from flows.environment import keep_ray_on_loopback
from flows.prefect_server import local_prefect
from pipeline.backlog import Summary, find_backlog
from pipeline.compute import Compute
from pipeline.datasets import rebuild_summaries
from pipeline.errors import UsageError
from pipeline.progress import Progress
from pipeline.settings import Settings
from pipeline.storage import FolderStore, open_store

logger = logging.getLogger(__name__)


def run_catalog(
    source: str,
    dest: str,
    settings: Settings,
    compute: Compute,
    overwrite: bool,
    mock_s3: bool,
    progress: Progress,
) -> Summary:
    store = open_store(dest)
    if mock_s3 and not isinstance(store, FolderStore):
        raise UsageError("--mock-s3 copies its results to a folder, so DEST must be one")
    if mock_s3 and compute.cluster_address:
        raise UsageError("--mock-s3 serves this machine only, so it cannot go with --ray-address")
    # This finds a wrong source or destination, or that all is done, before any service starts.
    backlog = find_backlog(source, store, settings, overwrite)
    rebuild_summaries(store)
    if not backlog.jobs:
        return backlog.summary([])
    if not compute.cluster_address:
        keep_ray_on_loopback()

    with ExitStack() as services:
        # Prefect's server is the slowest, and comes up in its own process while the rest start.
        wait_for_prefect = services.enter_context(local_prefect())
        from flows.catalog_flow import Attendance, TitlesFailed, attendance, upscale_catalog
        from flows.mock_s3 import mock_bucket
        from flows.ray_runtime import connected_ray

        if not logger.isEnabledFor(logging.INFO):
            logging.getLogger("prefect").setLevel(logging.CRITICAL)
        services.enter_context(connected_ray(compute.cluster_address))
        mock = services.enter_context(mock_bucket()) if mock_s3 else None
        services.callback(attendance.reset, attendance.set(Attendance(progress, mock)))
        wait_for_prefect()
        try:
            return upscale_catalog(source, dest, settings, compute, overwrite)
        except TitlesFailed as failure:
            return failure.summary
