import os
import shutil
import uuid
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import pytest
import torch
from hypothesis import settings

from benchmarks.rig.proxy import s3_proxy
from benchmarks.rig.s3_server import CREDENTIALS, s3_server
from pipeline.stages import scan
from pipeline.storage import FolderStore
from pipeline.storage.s3 import Bucket, S3Store
from vsr.priors import load_cascade, load_estimator

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# Whatever the developer has configured, tests reach only the servers that they start.
for name in [name for name in os.environ if name.startswith(("AWS_", "PREFECT_API", "RAY_ADDR"))]:
    del os.environ[name]
os.environ.update(CREDENTIALS, PREFECT_PROFILES_PATH=os.devnull, AWS_CONFIG_FILE=os.devnull)


@pytest.fixture(scope="session")
def new_bucket():
    """On moto, MinIO or SeaweedFS. The last two are skipped unless they are on PATH."""
    with ExitStack() as servers:
        endpoint = cache(lambda name: servers.enter_context(s3_server(name)))

        def make(server):
            if server != "moto" and not shutil.which(server):
                pytest.skip(f"{server} is not installed")
            store = S3Store(Bucket(uuid.uuid4().hex, endpoint(server)), "some prefix/")
            store.bucket.request("create_bucket")
            return store

        yield make


@pytest.fixture
def bucket(new_bucket):
    return new_bucket("moto")


@pytest.fixture(params=["moto", "minio", "weed"])
def any_bucket(request, new_bucket):
    return new_bucket(request.param)


@pytest.fixture(params=["minio", "weed"])
def checking_bucket(request, new_bucket):
    """moto checks no checksum."""
    return new_bucket(request.param)


@pytest.fixture(params=["folder", "moto"])
def store(request, new_bucket, tmp_path):
    is_folder = request.param == "folder"
    return FolderStore(tmp_path / "store") if is_folder else new_bucket(request.param)


@pytest.fixture(params=["folder", "moto", "minio", "weed"])
def any_store(request, new_bucket, tmp_path):
    is_folder = request.param == "folder"
    return FolderStore(tmp_path / "store") if is_folder else new_bucket(request.param)


@pytest.fixture
def proxy_to():
    """A proxy in front of a store's server, and the same store through it."""
    with ExitStack() as proxies:

        @cache
        def make(store):
            proxy = proxies.enter_context(s3_proxy(store.bucket.mock_endpoint))
            return proxy, replace(store, bucket=Bucket(store.bucket.name, proxy.url))

        yield make


@pytest.fixture
def proxy(proxy_to, bucket):
    return proxy_to(bucket)[0]


@pytest.fixture
def proxied(proxy_to, bucket):
    return proxy_to(bucket)[1]


@pytest.fixture(scope="session")
def estimator():
    return load_estimator(torch.device("cpu"))


@pytest.fixture(scope="session")
def cascade():
    return load_cascade("medium", torch.device("cpu"))


@pytest.fixture
def short_segments(monkeypatch):
    monkeypatch.setattr(scan, "LONGEST_SEGMENT", 7)
