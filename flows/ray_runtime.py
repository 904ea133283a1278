"""Joining a Ray cluster, or starting one that lasts as long as the run."""

import logging
import os
import secrets
import signal
import site
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, current_thread, main_thread
from typing import Any

import psutil
import ray

from flows.environment import environment
from pipeline.errors import UsageError

logger = logging.getLogger(__name__)
_own = Event()


@contextmanager
def connected_ray(address: str | None) -> Iterator[bool]:
    """Whether the cluster is upreel's own. A connection that is open is used, and left so."""
    if ray.is_initialized():
        yield _own.is_set()
        return
    verbose = logger.isEnabledFor(logging.INFO)
    logs: dict[str, Any] = {
        "log_to_driver": verbose,
        "logging_level": logging.INFO if verbose else logging.ERROR,
    }
    on_termination = signal.getsignal(signal.SIGTERM)
    with ExitStack() as stack:
        if address:
            stack.callback(ray.shutdown)
            try:
                ray.init(address, **logs)
            except (ConnectionError, ValueError) as error:
                raise UsageError(f"no Ray cluster answers at {address}") from error
        else:
            # Ray's sockets lie in this folder, and their paths must be short.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="upreel-", dir="/tmp"))
            stack.callback(_stop_local, folder)
            _start_local(Path(folder), logs)
            _own.set()
            stack.callback(_own.clear)
        # Ray's own handler would abort the process, with its metrics stale and its titles claimed.
        if on_termination and current_thread() is main_thread():
            signal.signal(signal.SIGTERM, on_termination)
        yield not address


def _start_local(folder: Path, logs: dict[str, Any]) -> None:
    # Without this file in HOME, Ray probes cloud metadata addresses, even with usage stats off.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    # Workers get the real HOME back, where boto3 finds its credentials.
    workers = {"env_vars": {"HOME": str(Path.home())}}
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with environment(HOME=str(folder), PYTHONUSERBASE=site.getuserbase()):
        ray.init(
            "local",
            include_dashboard=False,
            object_store_memory=100 << 20,
            runtime_env=workers,
            _temp_dir=str(folder),
            **logs,
        )


def _stop_local(folder: str) -> None:
    """`ray.shutdown` can leave agents behind, above all while Ray is still starting."""
    started = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if folder in " ".join(child.cmdline()):
                started += [child, *child.children(recursive=True)]
    try:
        ray.shutdown()
    finally:
        for process in started:
            with suppress(psutil.Error):
                process.kill()
