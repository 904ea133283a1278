"""Putting the verdicts and the costs together."""

import os
from collections.abc import Callable

import psutil
import torch

from pipeline.catalog import read_catalog
from pipeline.compute import MEMORY_PER_WORKER
from pipeline.engine import claim_device
from pipeline.forecast.costs import Cost, estimate_costs
from pipeline.forecast.outlook import Forecast, Intention
from pipeline.forecast.verdicts import verdicts
from pipeline.order import Order
from pipeline.storage import open_store
from pipeline.title import as_text

_SERVICES_S = 10


def forecast(order: Order, report: Callable[[str], None]) -> Forecast:
    dest, compute, found = open_store(order.dest), order.compute, []
    catalog = read_catalog(order.source, dest, order.settings)
    for verdict in verdicts(catalog, dest, order):
        found.append(verdict)
        report(f"looked at {len(found):,} of {len(catalog.items):,} titles")
    work = [(own.job, own.probe) for own in found if own.probe]
    report("running trials")
    costs = estimate_costs(work, compute.device) if work else []
    device = claim_device(compute.device).type
    workers = compute.workers or _workers_here(device)
    # Workers that share a core, or a GPU, add no speed.
    sharing = workers if compute.cluster_address else min(workers, _workers_here(device))
    total_s, pieces = sum(cost.seconds for cost in costs), sum(cost.pieces for cost in costs)
    seconds = total_s / max(1, min(sharing, pieces)) + _SERVICES_S if costs else 0
    shares = iter(costs)
    titles = []
    for own in found:
        cost = next(shares) if own.probe else Cost(0, 0, 0)
        titles.append(
            Intention(
                title=own.job.title.name,
                action=own.action,
                reason=own.reason,
                source=as_text(own.job.source.url(own.job.title.entry.key)),
                output=as_text(own.job.title.output_name("")),
                settings=own.job.settings.model_dump(mode="json", exclude_defaults=True),
                carried=dict(own.job.title.carried or ()),
                frames=own.probe.frames if own.probe else None,
                device_seconds=round(cost.seconds, 1),
                output_bytes=round(cost.size),
            )
        )
    return Forecast(
        titles=titles,
        passed_over=catalog.passed_over,
        device=device,
        workers=sharing,
        seconds=round(seconds),
        device_hours=total_s / 3600,
        output_bytes=sum(title.output_bytes for title in titles),
    )


def _workers_here(device: str) -> int:
    if device == "cuda":
        return torch.cuda.device_count()
    return max(1, min(os.cpu_count() or 1, psutil.virtual_memory().total // MEMORY_PER_WORKER))
