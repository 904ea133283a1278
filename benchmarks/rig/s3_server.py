"""An S3 server in a process of its own: moto, or MinIO or SeaweedFS from PATH."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from tenacity import retry, stop_after_delay, wait_fixed

from pipeline.storage.s3 import Bucket

ServerName = Literal["moto", "minio", "weed"]

_USER, _PASSWORD = "mock", "mock-secret"
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": _USER,
    "AWS_SECRET_ACCESS_KEY": _PASSWORD,
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [own.getsockname()[1] for own in sockets]


@contextmanager
def s3_server(name: ServerName) -> Iterator[str]:
    """Its URL."""
    with tempfile.TemporaryDirectory(prefix="upreel-s3-") as folder:
        port, *others = free_ports(8)
        settings = {"MINIO_ROOT_USER": _USER, "MINIO_ROOT_PASSWORD": _PASSWORD}
        settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
        server = subprocess.Popen(
            _command(name, folder, port, others),
            cwd=folder,
            env=os.environ | settings,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            _wait_for(endpoint := f"http://127.0.0.1:{port}")
            yield endpoint
        finally:
            server.kill()
            server.wait()


def _command(name: ServerName, folder: str, port: int, others: list[int]) -> list[str]:
    if name == "moto":
        return [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    if name == "minio":
        return ["minio", "server", "--quiet", f"--address=127.0.0.1:{port}", folder]
    keys = [{"accessKey": _USER, "secretKey": _PASSWORD}]
    user = {"name": _USER, "credentials": keys, "actions": ["Admin"]}
    Path(folder, "users.json").write_text(json.dumps({"identities": [user]}))
    services = [
        f"{part}.port{grpc}" for part in ("master", "volume", "filer") for grpc in ("", ".grpc")
    ]
    ports = [f"-{own}={n}" for own, n in zip([*services, "s3.port.grpc"], others, strict=True)]
    return [
        *("weed", "server", "-s3", "-s3.config=users.json", f"-s3.port={port}", *ports),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}", "-s3.port.iceberg=0"),
        *("-volume.max=1000", "-master.volumeSizeLimitMB=1000", "-master.telemetry=false"),
    ]


@retry(stop=stop_after_delay(90), wait=wait_fixed(0.5), reraise=True)
def _wait_for(endpoint: str) -> None:
    socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2]))).close()
    Bucket("started", endpoint).request("create_bucket")
