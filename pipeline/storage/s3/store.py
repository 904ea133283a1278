"""A prefix of a bucket as a store."""

import io
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from pipeline.errors import ObjectChanged
from pipeline.storage.base import DRAFT, Entry, Store, Temperature
from pipeline.storage.s3.bucket import Bucket
from pipeline.storage.s3.draft import Draft
from pipeline.storage.s3.multipart import abort_marked
from pipeline.storage.s3.reader import RangeReader

_COLD_CLASSES = ("GLACIER", "DEEP_ARCHIVE")
_THAWED_DAYS = 14
_BUFFER_BYTES = 128 << 10


@dataclass(frozen=True)
class S3Store(Store):
    bucket: Bucket
    prefix: str = ""
    """Empty, or ending in `/`."""
    staging: str = "work/"

    shows_unfinished_files = False

    def url(self, key: str = "") -> str:
        return f"s3://{self.bucket.name}/{self.prefix}{key}"

    def staging_in(self, folder: str) -> Self:
        return replace(self, staging=folder)

    def outwaiting(self, seconds: float) -> Self:
        return replace(self, bucket=replace(self.bucket, patience_s=seconds))

    def list(self, prefix: str = "") -> Iterator[Entry]:
        following: dict[str, str] | None = {}
        while following is not None:
            page = self.bucket.request("list_objects_v2", Prefix=self.prefix + prefix, **following)
            for item in page.get("Contents", []):
                # Consoles make an empty object to stand for a folder.
                if not item["Key"].endswith("/"):
                    key = item["Key"].removeprefix(self.prefix)
                    yield Entry(key, item["Size"], item["ETag"], item["LastModified"].timestamp())
            token = page.get("NextContinuationToken")
            following = {"ContinuationToken": token} if token else None

    def stat(self, key: str) -> Entry | None:
        try:
            head = self._request("head_object", key)
        except ObjectChanged:
            return None
        modified_s = head["LastModified"].timestamp()
        return Entry(key, head["ContentLength"], head["ETag"], modified_s, _temperature(head))

    def thaw(self, key: str) -> None:
        # Intelligent-Tiering moves an object back for good, and takes no number of days.
        is_copied = self._request("head_object", key).get("StorageClass") in _COLD_CLASSES
        terms = {"GlacierJobParameters": {"Tier": "Bulk"}, "Days": _THAWED_DAYS}
        self._request("restore_object", key, RestoreRequest=terms if is_copied else {})

    @contextmanager
    def reading(self, entry: Entry) -> Iterator[io.BufferedIOBase]:
        raw = RangeReader(self.bucket, self.prefix + entry.key, entry.size, entry.stamp)
        try:
            yield io.BufferedReader(raw, _BUFFER_BYTES)
        except Exception:
            if not raw.failure:
                raise
        if raw.failure:
            raise raw.failure

    def read(self, key: str) -> bytes:
        return self._request("get_object", key)["Body"]

    @contextmanager
    def writing(self, key: str) -> Iterator[io.BufferedIOBase]:
        with closing(Draft(self.bucket, self.prefix + key, self.prefix + self.staging)) as draft:
            file = io.BufferedRandom(draft, _BUFFER_BYTES)
            try:
                yield file
                file.flush()
            except Exception:
                draft.check()
                raise
            draft.check()
            draft.commit()

    def delete(self, keys: Iterable[str]) -> None:
        with ThreadPoolExecutor(16) as threads:
            list(threads.map(self._delete, keys))

    def _delete(self, key: str) -> None:
        if key.endswith(".upload") and re.search(f"{DRAFT}$", key):
            with suppress(ObjectChanged):
                abort_marked(self.bucket, self.read(key))
        self._request("delete_object", key)

    def _request(self, operation: str, key: str, **parameters: Any) -> dict[str, Any]:
        return self.bucket.request(operation, Key=self.prefix + key, **parameters)


def _temperature(head: dict[str, Any]) -> Temperature:
    if restore := head.get("Restore"):
        return "thawing" if 'ongoing-request="true"' in restore else "warm"
    return (
        "cold" if "ArchiveStatus" in head or head.get("StorageClass") in _COLD_CLASSES else "warm"
    )
