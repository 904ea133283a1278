"""A Ray cluster of several nodes on this machine, each with a scratch folder of its own."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from ray.cluster_utils import Cluster

from flows.environment import environment

_OBJECT_STORE_BYTES = 80 << 20


class Nodes:
    def __init__(self, folder: Path) -> None:
        self._folder, self._cluster = folder, Cluster(shutdown_at_exit=False)
        self._shapes: dict[Any, dict[str, Any]] = {}
        (folder / "ray_bootstrap_config.yaml").write_text("{}")  # see flows.ray_runtime
        self.add(num_cpus=0, temp_dir=str(folder), include_dashboard=False)
        self.address: str = self._cluster.address

    def add(self, **shape: Any) -> None:
        # Ray notes its address there, where another Ray on this machine must not find it.
        (self._folder / "ray").mkdir(exist_ok=True)
        places = {"HOME": str(self._folder), "RAY_TMPDIR": str(self._folder)}
        with environment(**places, TMPDIR=tempfile.mkdtemp(dir=self._folder)):
            node = self._cluster.add_node(object_store_memory=_OBJECT_STORE_BYTES, **shape)
        self._shapes[node] = shape

    def workers(self, kind: str = "Worker") -> list[psutil.Process]:
        """upreel's actors."""
        found = []
        for process in (own for node in self._shapes for own in _processes(node)):
            with suppress(psutil.Error):
                found += [process] * " ".join(process.cmdline()).startswith(f"ray::{kind}")
        return found

    def replace_node_of(self, worker: psutil.Process) -> None:
        """As a preemption does: with no warning."""
        node = next(node for node in self._shapes if worker in _processes(node))
        _kill(_processes(node))
        self._cluster.remove_node(node, allow_graceful=False)
        self.add(**self._shapes.pop(node))

    def close(self) -> None:
        started = [own for node in self._shapes for own in _processes(node)]
        self._cluster.shutdown()
        _kill(started)


def _processes(node: Any) -> list[psutil.Process]:
    with suppress(psutil.Error, KeyError):
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        return [raylet, *raylet.children(recursive=True)]
    return []


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


@contextmanager
def ray_nodes(scratch: Path = Path("/tmp")) -> Iterator[Nodes]:
    """A head that takes no work. Ray's sockets lie under `scratch`, so its path must be short."""
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with tempfile.TemporaryDirectory(prefix="ray-", dir=scratch) as folder:
        nodes = Nodes(Path(folder))
        try:
            yield nodes
        finally:
            nodes.close()
