import os
import uuid

import pytest
import torch
from hypothesis import settings

from flows.mock_s3 import mock_bucket
from pipeline.stages import scan
from pipeline.storage import FolderStore
from pipeline.storage.s3 import S3Store
from vsr.priors import load_cascade, load_estimator

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# Whatever the developer has configured, tests reach only the servers that they start.
for name in [name for name in os.environ if name.startswith(("AWS_", "PREFECT_API", "RAY_ADDR"))]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    PREFECT_PROFILES_PATH=os.devnull,
)


@pytest.fixture(scope="session")
def moto():
    with mock_bucket() as bucket:
        yield bucket.endpoint


@pytest.fixture
def bucket(moto):
    store = S3Store(uuid.uuid4().hex, "some prefix/", moto)
    store.client.create_bucket(Bucket=store.bucket)
    return store


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("bucket")
    return FolderStore(tmp_path / "store")


@pytest.fixture(scope="session")
def estimator():
    return load_estimator(torch.device("cpu"))


@pytest.fixture(scope="session")
def cascade():
    return load_cascade("medium", torch.device("cpu"))


@pytest.fixture
def short_segments(monkeypatch):
    monkeypatch.setattr(scan, "LONGEST_SEGMENT", 7)
