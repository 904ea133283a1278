"""What runs on Ray's workers. Only descriptions travel: pixels go from storage to storage.

The stages are imported where they run, so that the driver need not load PyTorch.
"""

import ray

from pipeline.job import Job, Plan
from pipeline.records import TitleRow
from pipeline.settings import Device

TASK_CPUS = 0.25
"""Actors leave this share of each of their cores unclaimed, so that tasks can always run."""


class SegmentWorker:
    """An actor that holds one device. A second thread answers `frames_done` meanwhile."""

    def __init__(self, device: Device, threads: int) -> None:
        from pipeline.engine import load_engine

        self._engine, self._threads, self._frames = load_engine(device), threads, 0

    def upscale(self, plan: Plan, index: int) -> None:
        import torch

        from pipeline.stages.segment import upscale_segment

        torch.set_num_threads(self._threads)
        self._frames = 0
        upscale_segment(plan, index, self._engine, self._count_frame)

    def frames_done(self) -> int:
        return self._frames

    def _count_frame(self) -> None:
        self._frames += 1


@ray.remote(num_cpus=TASK_CPUS)
def scan_title(job: Job) -> Plan:
    from pipeline.engine import load_engine
    from pipeline.media.signature import check_replaceable
    from pipeline.stages.scan import scan

    plan = scan(job, load_engine("cpu"))
    if not job.overwrite:
        check_replaceable(job.dest, job.video_key(plan.suffix))
    return plan


@ray.remote(num_cpus=TASK_CPUS)
def publish_title(plan: Plan) -> TitleRow:
    from pipeline.stages.publish import publish

    return publish(plan).title


@ray.remote(num_cpus=TASK_CPUS)
def renew_title(job: Job) -> bool:
    from pipeline.ledger import renew_receipt

    return renew_receipt(job)
