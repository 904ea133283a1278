"""A stand-in for a worker, small enough for hundreds on one machine."""

import os
import time
from pathlib import Path

from flows.worker import Worker
from pipeline.filing import file_receipt
from pipeline.job import Job, Plan
from pipeline.records import Receipt, TitleRow
from pipeline.settings import Device


class Waiter(Worker):
    """A title has a segment for each byte of its source."""

    SEGMENT_S = 5

    def load(self, device: Device) -> int:
        return 0

    def use_threads(self, threads: int) -> None:
        pass

    def scan(self, job: Job) -> Plan:
        return Plan(job, "", segment_frames=(1,) * job.title.entry.size)

    def upscale(self, plan: Plan, index: int) -> None:
        started = time.time()
        time.sleep(self.SEGMENT_S)
        with Path(plan.job.dest.url(f"busy-{os.getpid()}")).open("a") as log:
            print(started, time.time(), file=log)

    def publish(self, plan: Plan) -> TitleRow:
        row = TitleRow(plan.job.title.name, "done")
        file_receipt(plan.job, Receipt(settings=plan.job.settings, title=row))
        return row
