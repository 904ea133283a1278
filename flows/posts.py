"""What to ask Ray for: the resources of each worker, and how many workers there can be."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Self

import ray

from pipeline.compute import MEMORY_PER_WORKER, Compute
from pipeline.errors import UsageError
from pipeline.settings import Device

LONGEST_FIRST_WAIT_S = 3600
_MOST_THREADS = 8
# A small network leaves a large GPU idle while it decodes, trains and encodes.
_GPU_BYTES_PER_LANE, _CORES_PER_LANE, _MOST_LANES = 10 << 30, 3, 4


@dataclass(frozen=True)
class Cluster:
    nodes: list[dict[str, float]]
    """The resources of each."""
    may_grow: bool

    @classmethod
    def connected(cls, may_grow: bool) -> Self:
        return cls([node["Resources"] for node in ray.nodes() if node["Alive"]], may_grow)

    def present(self, resource: str) -> int:
        return int(sum(node.get(resource, 0) for node in self.nodes))


def await_first_node(keep_waiting: Callable[[], None]) -> None:
    """Only an autoscaler knows whether it can add a GPU, so ask it for one, or else for a core."""
    probe = ray.remote(lambda: None)
    asked = [probe.options(num_gpus=1).remote(), probe.remote()]
    try:
        deadline = monotonic() + LONGEST_FIRST_WAIT_S
        while not ray.wait(asked, timeout=1)[0]:
            keep_waiting()
            if monotonic() > deadline:
                raise UsageError("the Ray cluster has no CPU or GPU, and has added none")
    finally:
        for request in asked:
            ray.cancel(request)


@dataclass(frozen=True)
class Post:
    device: Device
    resources: dict[str, float]
    """As options of a Ray actor."""
    room: int
    """How many such actors the cluster holds now."""
    most: float = math.inf
    """Workers, with those that share another's GPU."""
    threads: int = 1
    lanes: int | None = 1
    """Workers to an actor's GPU. None leaves that to the size of the GPU."""

    @property
    def holds_gpu(self) -> bool:
        return "num_gpus" in self.resources

    def on_node(self, node: dict[str, float], gpu_bytes: int) -> tuple[int, int]:
        """The lanes of a GPU on a node with these resources, and the threads of each."""
        cores = int(node.get("CPU", 0) // node["GPU"])
        fitting = min(_MOST_LANES, gpu_bytes // _GPU_BYTES_PER_LANE, cores // _CORES_PER_LANE)
        lanes = self.lanes or max(1, fitting)
        return lanes, max(1, min(_MOST_THREADS, cores // lanes))


def upscaling_post(compute: Compute, cluster: Cluster) -> Post:
    gpus, workers = cluster.present("GPU"), compute.workers
    if compute.device == "cpu" or (compute.device == "auto" and not gpus):
        return cpu_post(workers, cluster)
    if not gpus and not cluster.may_grow:
        raise UsageError("--device cuda: Ray finds no GPU")
    # More workers than the GPUs could hold are a ceiling to grow to.
    fits = workers and (workers <= gpus * _MOST_LANES or not cluster.may_grow)
    lanes = math.ceil(workers / gpus) if workers and fits else None
    # It claims no core, so that scanning and joining can never keep a GPU from being used.
    resources = {"num_gpus": 1.0, "num_cpus": 0}
    return Post(compute.device, resources, gpus, workers or math.inf, 1, lanes)


def cpu_post(workers: int | None, cluster: Cluster) -> Post:
    nodes = [node for node in cluster.nodes if node.get("CPU", 0) >= 1]
    if not nodes:
        if not cluster.may_grow:
            raise UsageError("Ray finds no CPU")
        return Post("cpu", {"num_cpus": 1}, 0, workers or math.inf)
    cores = int(sum(node["CPU"] for node in nodes))
    affordable = sum(
        max(1, int(min(node["CPU"], node.get("memory", 0) // MEMORY_PER_WORKER))) for node in nodes
    )
    room = workers or affordable
    threads = max(1, min(_MOST_THREADS, cores // room, *(int(node["CPU"]) for node in nodes)))
    if workers:
        sharing = 1 if cluster.may_grow else math.ceil(workers / cores)
        cpus = math.floor(threads / sharing * 10_000) / 10_000  # as finely as Ray counts
        return Post("cpu", {"num_cpus": cpus}, min(room, cores * sharing), workers, threads)
    memory = int(min(MEMORY_PER_WORKER, *(node.get("memory", 0) for node in nodes)))
    most = math.inf if cluster.may_grow else room
    return Post("cpu", {"num_cpus": threads, "memory": memory}, room, most, threads)
