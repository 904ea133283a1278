"""A multipart upload that can always be found and aborted."""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self

from pipeline.errors import ObjectChanged, StorageError
from pipeline.storage.base import draft_key
from pipeline.storage.s3.bucket import Bucket

_PARTS_AT_ONCE = 3


class Upload:
    """Leaving the block aborts it, unless it is complete.

    A killed process cannot, so a marker in the staging folder names the upload while it lasts.
    """

    def __init__(self, bucket: Bucket, key: str, staging: str) -> None:
        self._bucket, self._key, self._marker = bucket, key, draft_key(staging, "upload")
        self._threads = ThreadPoolExecutor(_PARTS_AT_ONCE)
        self._parts: list[Future[dict[str, Any]]] = []
        self._is_complete = False

    def __enter__(self) -> Self:
        reply = self._bucket.request("create_multipart_upload", Key=self._key)
        self._names = {"Key": self._key, "UploadId": reply["UploadId"]}
        try:
            self._bucket.request(
                "put_object", Key=self._marker, Body=json.dumps(self._names).encode()
            )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        with suppress(StorageError):
            if not self._is_complete:
                _abort(self._bucket, self._names)
            self._bucket.request("delete_object", Key=self._marker)

    def add(self, content: bytearray) -> None:
        self._submit("upload_part", Body=content)

    def add_copy(self, key: str, span: range) -> None:
        source = {"Bucket": self._bucket.name, "Key": key}
        within = f"bytes={span.start}-{span.stop - 1}"
        self._submit("upload_part_copy", CopySource=source, CopySourceRange=within)

    def complete(self) -> None:
        parts = {"Parts": [part.result() for part in self._parts]}
        self._bucket.request("complete_multipart_upload", **self._names, MultipartUpload=parts)
        self._is_complete = True

    def _submit(self, operation: str, **parameters: Any) -> None:
        if len(self._parts) >= _PARTS_AT_ONCE:
            self._parts[-_PARTS_AT_ONCE].result()
        number = {"PartNumber": len(self._parts) + 1}

        def send() -> dict[str, Any]:
            reply = self._bucket.request(operation, **self._names, **number, **parameters)
            return number | {"ETag": reply.get("CopyPartResult", reply)["ETag"]}

        self._parts.append(self._threads.submit(send))


def abort_marked(bucket: Bucket, marker: bytes) -> None:
    _abort(bucket, json.loads(marker))


def _abort(bucket: Bucket, names: dict[str, str]) -> None:
    with suppress(ObjectChanged):
        bucket.request("abort_multipart_upload", Key=names["Key"], UploadId=names["UploadId"])
