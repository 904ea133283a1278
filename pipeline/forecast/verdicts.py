"""What a run would do with each title."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import get_args

from pipeline.backlog import Case, read_cases, redo_request
from pipeline.catalog import Catalog
from pipeline.errors import BadSource, Forbidden, InColdStorage, ObjectChanged, OutputExists
from pipeline.filing import read_receipts
from pipeline.forecast.outlook import Action
from pipeline.job import VIDEOS, Job
from pipeline.media.probe import Probe, probe
from pipeline.order import Order
from pipeline.selection import Selection
from pipeline.settings import Container
from pipeline.stages.publish import check_place
from pipeline.storage import FolderStore, Store

_READERS, _BEYOND = 16, "beyond --limit"


@dataclass(frozen=True, slots=True)
class Verdict:
    job: Job
    action: Action
    reason: str = ""
    probe: Probe | None = None


def verdicts(catalog: Catalog, dest: Store, order: Order) -> Iterator[Verdict]:
    """In the order of a run."""
    selection = order.selection
    request = dest.stat(redo_request(catalog, order.settings, selection))
    cases = read_cases(
        catalog, dest, selection, order.overwrite, request.modified_s if request else math.inf
    )
    ordered = sorted(cases, key=lambda case: case.standing == "retry")
    outputs, allowance = {entry.key for entry in dest.list(VIDEOS)}, selection.limit or math.inf
    is_local = all(isinstance(case.job.source, FolderStore) for case in ordered)
    with ThreadPoolExecutor(1 if is_local else _READERS) as readers:
        for first in range(0, len(ordered), _READERS):
            some = ordered[first : first + _READERS]
            for verdict in readers.map(
                lambda case, left=allowance: _judge(case, selection, outputs, left > 0), some
            ):
                is_work = verdict.action in ("upscale", "refuse") and verdict.job.title.entry.stamp
                yield (
                    Verdict(verdict.job, "skip", _BEYOND) if is_work and allowance <= 0 else verdict
                )
                allowance -= bool(is_work)


def _judge(case: Case, selection: Selection, outputs: set[str], is_allowed: bool) -> Verdict:
    job = case.job
    if case.standing in ("done", "hopeless"):
        return Verdict(job, "skip", "already done" if case.standing == "done" else "failed before")
    if case.standing == "absent":
        return Verdict(job, "refuse", case.absence)
    if not is_allowed:
        return Verdict(job, "skip", _BEYOND)
    try:
        return _look_at(case, selection, outputs)
    except (BadSource, OutputExists, Forbidden, ObjectChanged) as error:
        return Verdict(job, "refuse", str(error))
    except InColdStorage:
        return Verdict(
            job, "wait", "in cold storage" + ("" if selection.restore else "; --restore thaws it")
        )


def _look_at(case: Case, selection: Selection, outputs: set[str]) -> Verdict:
    job = case.job
    entry = job.source.stat(job.title.entry.key) or job.title.entry
    if entry.temperature != "warm":
        raise InColdStorage
    if not entry.size:
        raise BadSource("the file is empty")
    if not selection.redo_patterns_of(job.title.name):
        for receipt in read_receipts(job.dest, case.held.valid_receipts()):
            if receipt.satisfies(job.settings) and receipt.title.source_bytes == entry.size:
                return Verdict(job, "skip", "already done, if its checksum still matches")
    is_taken = any(job.video_key(f".{kind}") in outputs for kind in get_args(Container))
    with job.open_source() as reader:
        header = probe(reader, job.settings, job.title.path * is_taken)
    if is_taken:
        check_place(job, job.video_key(f".{header.container}"))
    return Verdict(job, "upscale", probe=header)
