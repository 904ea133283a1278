"""A prefix of an S3 bucket as a store."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from pipeline.errors import StorageError
from pipeline.storage.base import Entry, Store

_BLOCK_BYTES = 2 << 20
_CACHED_BLOCKS = 32  # a segment is decoded twice, and should be fetched once


@dataclass(frozen=True)
class S3Store(Store):
    bucket: str
    prefix: str = ""
    """Empty, or ending in `/`."""
    mock_endpoint: str | None = None
    """A mock server, which is never shown the user's credentials."""

    @property
    def client(self) -> Any:
        return _client(self.mock_endpoint)

    def url(self, key: str = "") -> str:
        return f"s3://{self.bucket}/{self.prefix}{key}"

    def list(self, prefix: str = "") -> Iterator[Entry]:
        pages = self.client.get_paginator("list_objects_v2")
        with _named_errors(self.url(prefix)):
            for page in pages.paginate(Bucket=self.bucket, Prefix=self.prefix + prefix):
                for item in page.get("Contents", []):
                    # Consoles make an empty object to stand for a folder.
                    if not item["Key"].endswith("/"):
                        key = item["Key"].removeprefix(self.prefix)
                        yield Entry(key, item["Size"], item["ETag"])

    def stat(self, key: str) -> Entry | None:
        with _named_errors(self.url(key)):
            try:
                head = self.client.head_object(Bucket=self.bucket, Key=self.prefix + key)
            except ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == 404:
                    return None
                raise
        return Entry(key, head["ContentLength"], head["ETag"])

    def open(self, key: str) -> io.BufferedIOBase:
        if (entry := self.stat(key)) is None:
            raise StorageError(f"{self.url(key)}: no such object")
        return io.BufferedReader(_RangeReader(self, entry))

    def read(self, key: str, **conditions: str) -> bytes:
        with _named_errors(self.url(key)):
            reply = self.client.get_object(Bucket=self.bucket, Key=self.prefix + key, **conditions)
            return bytes(reply["Body"].read())

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="upreel-") as scratch:
            path = Path(scratch, "object")
            yield path
            with _named_errors(self.url(key)):
                self.client.upload_file(str(path), self.bucket, self.prefix + key)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with _named_errors(self.url(key)):
                self.client.delete_object(Bucket=self.bucket, Key=self.prefix + key)


class _RangeReader(io.RawIOBase):
    """One version of an object, fetched in blocks as they are read."""

    def __init__(self, store: S3Store, entry: Entry) -> None:
        @lru_cache(_CACHED_BLOCKS)
        def block(number: int) -> bytes:
            span = f"bytes={number * _BLOCK_BYTES}-{(number + 1) * _BLOCK_BYTES - 1}"
            return store.read(entry.key, Range=span, IfMatch=entry.stamp)

        self.name = entry.key
        self._block, self._size, self._position = block, entry.size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, start = divmod(self._position, _BLOCK_BYTES)
        piece = self._block(number)[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)


@cache
def _client(mock_endpoint: str | None) -> Any:
    mock = {
        "endpoint_url": mock_endpoint,
        "aws_access_key_id": "mock",
        "aws_secret_access_key": "mock",
        "region_name": "us-east-1",
    }
    config = Config(retries={"mode": "standard"}, max_pool_connections=32)
    with _named_errors("S3"):
        return boto3.Session().client("s3", config=config, **(mock if mock_endpoint else {}))


@contextmanager
def _named_errors(url: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        raise StorageError(f"{url}: {error.response['Error'].get('Message', error)}") from error
    except (BotoCoreError, Boto3Error) as error:
        raise StorageError(f"{url}: {str(error).splitlines()[0]}") from error
