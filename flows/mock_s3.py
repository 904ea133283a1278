"""An embedded moto server, through which a run's titles can pass on their way to a folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from shutil import copyfileobj

from pipeline.errors import BadOutput
from pipeline.filing import begin_replacing, file_receipt
from pipeline.job import VIDEOS, Job, Plan
from pipeline.ledger import Holdings
from pipeline.records import Receipt
from pipeline.storage.s3 import Bucket, S3Store


@dataclass(frozen=True)
class Relay:
    real: Job
    job: Job
    """The same, from and to the mock."""

    def keep(self, plan: Plan, index: int) -> None:
        """The mock ends with the run, so a finished segment is copied to where the next looks."""
        keys = [plan.manifest_key] * (self.real.dest.stat(plan.manifest_key) is None)
        for key in (*keys, *plan.segment_keys(index)):
            self.job.dest.copy_to(self.real.dest, key)

    def deliver(self) -> None:
        from pipeline.media.signature import check_replaceable  # which loads FFmpeg

        real, mock = self.real, self.job.dest
        (video,) = mock.list(VIDEOS)
        with mock.reading(video) as reader, real.dest.writing(video.key) as writer:
            copyfileobj(reader, writer)
            if not real.overwrite:
                check_replaceable(real.dest, video.key)
            begin_replacing(real)
        for key in (real.frames_key, real.stills_key):
            mock.copy_to(real.dest, key)
        file_receipt(real, Receipt.model_validate_json(mock.read(self.job.receipt_key)))


@dataclass(frozen=True)
class MockBucket:
    bucket: Bucket

    @contextmanager
    def relaying(self, job: Job) -> Iterator[Relay]:
        """If the block succeeds, the results go to the job's own destination.

        moto keeps objects in memory, so each title's are there only while it is open.
        """
        own = S3Store(self.bucket, f"{job.title.id}/")
        source, dest = (replace(own, prefix=own.prefix + part) for part in ("in/", "out/"))
        try:
            with job.open_source() as reader, source.writing(job.title.entry.key) as writer:
                copyfileobj(reader, writer)
            for key in _pieces(job):
                job.dest.copy_to(dest, key)
            (entry,) = source.list()
            relay = Relay(job, Job(source, dest, replace(job.title, entry=entry), job.settings))
            yield relay
            relay.deliver()
        except BadOutput:
            job.dest.delete(_pieces(job))  # as publishing has done in the mock
            raise
        finally:
            own.delete([entry.key for entry in own.list()])


def _pieces(job: Job) -> list[str]:
    return Holdings.of(job.dest, job.title.id).pieces(job.settings.key)


@contextmanager
def mock_bucket() -> Iterator[MockBucket]:
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would log every request
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        bucket = Bucket("upreel", "http://{}:{}".format(*server.get_host_and_port()))
        bucket.request("create_bucket")
        yield MockBucket(bucket)
    finally:
        server.stop()
