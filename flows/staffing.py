"""Bringing together Ray, the pools and the titles, for the length of a run."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread
from time import monotonic

from flows.admission import Admission
from flows.mock_s3 import MockBucket
from flows.pool import Pool
from flows.posts import Cluster, await_first_node, cpu_post, upscaling_post
from flows.ray_runtime import connected_ray
from flows.reporting import RunReport
from flows.titles import Attendant
from flows.worker import Briefing, Worker
from pipeline.backlog import Backlog
from pipeline.compute import Compute
from pipeline.errors import StorageError
from pipeline.report.page import refresh_report
from pipeline.storage import Store

_PASSED_ON = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_REGION", "AWS_DEFAULT_REGION")
_REFRESH_S = 300


def work_off(
    backlog: Backlog, compute: Compute, report: RunReport, mock: MockBucket | None
) -> None:
    report.started({job.title.name: job.title.entry.size for job in backlog.jobs})
    environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    briefing = Briefing(backlog.jobs[0].source, backlog.dest, backlog.presence.key, environment)
    with ExitStack() as stack:
        is_own = stack.enter_context(connected_ray(compute.cluster_address))
        cluster = Cluster.connected(may_grow=not is_own)
        if compute.device == "auto" and not (cluster.present("CPU") or cluster.present("GPU")):
            report.noted("waiting for the Ray cluster to add a node")
            await_first_node(report.check)
            cluster = Cluster.connected(may_grow=True)
        post = upscaling_post(compute, cluster)
        posts = [post, cpu_post(None, cluster)] if post.holds_gpu else [post]
        pools = [stack.enter_context(Pool(own, briefing, compute, report, Worker)) for own in posts]
        stack.enter_context(_refreshing(backlog.dest))
        Admission(Attendant(backlog, pools[0], pools[-1], report, mock)).work_through(report.check)


@contextmanager
def _refreshing(dest: Store) -> Iterator[None]:
    """Keep metrics and report current during a long run, in at most a twentieth of its time."""
    ended = Event()

    def refresh() -> None:
        took_s = 0.0
        while not ended.wait(max(_REFRESH_S, 20 * took_s)):
            started = monotonic()
            with suppress(StorageError):
                refresh_report(dest, rounds=2)  # the second gives all files a catalog's columns
            took_s = monotonic() - started

    thread = Thread(target=refresh, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
