"""An embedded moto server, through which a run's titles can pass on their way to a folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pipeline.job import VIDEOS, Job
from pipeline.ledger import file_receipt
from pipeline.media.signature import check_replaceable
from pipeline.records import Receipt
from pipeline.storage.s3 import S3Store

_BUCKET = "upreel"


@dataclass(frozen=True)
class MockBucket:
    endpoint: str

    @contextmanager
    def relaying(self, job: Job) -> Iterator[Job]:
        """The same job, from and to the mock. If it succeeds, its results go to the real `dest`.

        moto keeps objects in memory, so each title's are there only while it is open.
        """
        own = S3Store(_BUCKET, f"{job.title.id}/", self.endpoint)
        source, dest = (replace(own, prefix=own.prefix + part) for part in ("in/", "out/"))
        try:
            job.source.copy_to(source, job.title.entry.key)
            entry = source.stat(job.title.entry.key)
            assert entry is not None
            relayed = Job(source, dest, replace(job.title, entry=entry), job.settings)
            yield relayed
            _deliver(relayed, job)
        finally:
            own.delete([entry.key for entry in own.list()])


def _deliver(relayed: Job, job: Job) -> None:
    (video,) = relayed.dest.list(VIDEOS)
    if not job.overwrite:
        check_replaceable(job.dest, video.key)
    for key in (video.key, job.frames_key):
        relayed.dest.copy_to(job.dest, key)
    file_receipt(job, Receipt.model_validate_json(relayed.dest.read(relayed.receipt_key)))


@contextmanager
def mock_bucket() -> Iterator[MockBucket]:
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would log every request
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        S3Store(_BUCKET, mock_endpoint=endpoint).client.create_bucket(Bucket=_BUCKET)
        yield MockBucket(endpoint)
    finally:
        server.stop()
