"""The actor. Only descriptions reach it: pixels go from storage to storage.

The stages are imported where they run, so that the driver need not load PyTorch.
"""

import logging
import os
from dataclasses import dataclass
from typing import Any, Literal

import ray

from pipeline.errors import UpreelError, UsageError, one_line
from pipeline.job import Job, Plan
from pipeline.records import TitleRow
from pipeline.settings import Device
from pipeline.storage import FolderStore, Store
from vsr import pulse

logger = logging.getLogger(__name__)

Stage = Literal["renew", "scan", "upscale", "publish"]

_VERIFYING_THREADS = 4


class WorkerFault(UpreelError):
    """An error of no known cause, such as a lack of memory. The process may be unfit to go on."""


@dataclass(frozen=True)
class Briefing:
    """What a worker must be able to reach."""

    source: Store
    dest: Store
    heartbeat_key: str
    environment: dict[str, str]
    """Where the node has no setting of its own. Never credentials."""


@dataclass(frozen=True)
class Berth:
    """Where a worker has landed."""

    node_id: str
    gpus: str | None
    gpu_bytes: int


class Worker:
    """Holds one device, and does one thing at a time. A second thread answers `pulse`."""

    frames = 0

    def start(self, device: Device, briefing: Briefing, gpus: str | None) -> Berth:
        """`gpus` are those of another worker, to be shared."""
        for name, value in briefing.environment.items():
            os.environ.setdefault(name, value)
        if gpus is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = gpus
        _check_reach(briefing)
        gpu_bytes = self.load(device)
        node_id = ray.get_runtime_context().get_node_id()
        return Berth(node_id, os.environ.get("CUDA_VISIBLE_DEVICES"), gpu_bytes)

    def load(self, device: Device) -> int:
        """Returns the GPU's memory, if it has one."""
        import torch

        import pipeline.stages.publish
        import pipeline.stages.segment  # noqa: F401 - now, while the first title is scanned
        from pipeline.engine import load_engine

        self._engine = load_engine(device)
        return torch.cuda.mem_get_info()[1] if self._engine.device.type == "cuda" else 0

    def pulse(self) -> tuple[int, int]:
        """A count that rises with any progress, and the frames upscaled in all."""
        return pulse.beats, self.frames

    def perform(self, stage: Stage, threads: int, *arguments: Any) -> tuple[Any, int]:
        """The stage's result, and the frames upscaled in all."""
        try:
            self.use_threads(threads)
            return getattr(self, stage)(*arguments), self.frames
        except UpreelError:
            raise
        except Exception as error:
            logger.exception("%s failed", stage)
            raise WorkerFault(one_line(error)) from None

    def use_threads(self, threads: int) -> None:
        import torch

        torch.set_num_threads(threads)

    def renew(self, job: Job) -> bool:
        from pipeline.filing import renew_receipt

        return renew_receipt(job)

    def scan(self, job: Job) -> Plan:
        from pipeline.stages.publish import check_place
        from pipeline.stages.scan import scan

        plan = scan(job, self._engine)
        check_place(job, job.video_key(plan.suffix))
        return plan

    def upscale(self, plan: Plan, index: int) -> None:
        from pipeline.stages.segment import upscale_segment

        upscale_segment(plan, index, self._engine, self._count_frame)

    def publish(self, plan: Plan) -> TitleRow:
        from pipeline.stages.publish import publish

        # More than its share of cores: often nothing else is left to do, and a title waits on it.
        return publish(plan, min(_VERIFYING_THREADS, os.cpu_count() or 1)).title

    def _count_frame(self) -> None:
        self.frames += 1


def _check_reach(briefing: Briefing) -> None:
    source, dest = briefing.source, briefing.dest
    unseen = dest if dest.stat(briefing.heartbeat_key) is None else None
    unseen = source if isinstance(source, FolderStore) and not source.root.is_dir() else unseen
    if unseen:
        node = ray.util.get_node_ip_address()
        raise UsageError(f"the node {node} does not see {unseen.url()}; use S3, or a shared folder")
