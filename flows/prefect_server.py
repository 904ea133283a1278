"""A Prefect server on loopback that lasts as long as the run, where none is configured."""

import asyncio
import logging
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Thread

from pipeline.errors import StorageError, UpreelError, UsageError
from pipeline.storage import FolderStore

logger = logging.getLogger(__name__)

_START_LIMIT_S = 300


@contextmanager
def local_prefect() -> Iterator[Callable[[], None]]:
    """Start the server, and give a function that waits until it answers."""
    from prefect.context import FlowRunContext, TaskRunContext
    from prefect.settings import (
        PREFECT_API_URL,
        PREFECT_LOGGING_TO_API_ENABLED,
        get_current_settings,
        temporary_settings,
    )

    # A caller's own flow has a server already, if only a temporary one.
    if (
        (is_configured := get_current_settings().api.url)
        or FlowRunContext.get()
        or TaskRunContext.get()
    ):
        if is_configured:
            check_configured()
        yield lambda: None
        return

    with tempfile.TemporaryDirectory(prefix="upreel-prefect-") as home:
        # The server inherits the socket, so no port can be lost and early requests just wait.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            output = None if logger.isEnabledFor(logging.INFO) else subprocess.DEVNULL
            server = subprocess.Popen(
                [sys.executable, "-m", __name__, str(listener.fileno())],
                cwd=home,
                env=os.environ
                | {
                    "PREFECT_HOME": home,
                    "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{home}/db",
                    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
                    "PREFECT_SERVER_UI_ENABLED": "false",
                    # Nobody can look at its history, which would grow with the catalog.
                    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
                    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_ENABLED": "false",
                    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
                },
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

        # A log that is still queued when the server ends would hold up the exit for a minute.
        with (
            server,
            temporary_settings({PREFECT_API_URL: url, PREFECT_LOGGING_TO_API_ENABLED: False}),
        ):
            try:
                yield partial(_wait_for, url)
            finally:
                server.kill()


def check_configured() -> None:
    from httpx import HTTPError, HTTPStatusError
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            client.read_flow_runs(limit=1)
    except (HTTPError, RuntimeError) as error:
        refused = isinstance(error, HTTPStatusError) and error.response.status_code in (401, 403)
        cause = "refuses these credentials" if refused else "does not answer"
        raise UsageError(f"the Prefect server of PREFECT_API_URL {cause}") from None


def _wait_for(url: str) -> None:
    import httpx

    try:
        httpx.get(f"{url}/health", timeout=_START_LIMIT_S)
    except httpx.TransportError as error:
        raise UpreelError("Prefect's server did not start; --verbose shows why") from error


def _serve(listener: socket.socket) -> None:
    def end_with_parent() -> None:
        sys.stdin.read()  # returns when the parent ends, however it does
        os._exit(0)

    Thread(target=end_with_parent, daemon=True).start()
    import uvicorn
    from prefect.server.api.server import create_app

    _prepare_database(Path("db"))
    config = uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error")
    uvicorn.Server(config).run([listener])


def _prepare_database(path: Path) -> None:
    """Migrating an empty one takes longer than the rest of the start, so a copy is kept."""
    from prefect import __version__
    from prefect.server.database import provide_database_interface

    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    store, key = FolderStore(cache / "upreel", staging=""), f"prefect-{__version__}.sqlite"
    try:
        path.write_bytes(store.read(key))
    except StorageError:
        asyncio.run(provide_database_interface().create_db())
        with suppress(StorageError), closing(sqlite3.connect(path)) as database:
            store.write(key, database.serialize())


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
