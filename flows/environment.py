"""Keeping Ray and Prefect from calling out, which both do by default."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled://",
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_WORKER_WEBSERVER_HOST": "127.0.0.1",
}


def stay_quiet() -> None:
    """Call before importing either library. The user's own settings win."""
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    # A proxy could not reach the services that a run starts on loopback.
    for name in ("NO_PROXY", "no_proxy"):
        listed = os.environ.get(name) or os.environ.get(name.swapcase(), "")
        if listed != "*" and "127.0.0.1" not in listed:
            os.environ[name] = f"{listed},127.0.0.1".lstrip(",")


def keep_ray_on_loopback() -> None:
    """Call before importing Ray. It would otherwise listen on the machine's public interface."""
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")


@contextmanager
def environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
