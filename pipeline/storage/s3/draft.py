"""An object of any size on its way to S3, with no local file.

A muxer goes back to mend what it wrote, and a video is read back before it takes its place.
Neither can be done to a multipart upload. So all but the latest bytes go to a staged object,
mends are kept in memory, and S3 copies the staged parts that they do not touch into place.
"""

from bisect import bisect_right
from collections import defaultdict
from contextlib import ExitStack, suppress
from itertools import pairwise
from typing import Any

from pipeline.errors import StorageError
from pipeline.storage.base import draft_key
from pipeline.storage.s3.bucket import Bucket
from pipeline.storage.s3.multipart import Upload
from pipeline.storage.s3.reader import RangeReader, RemoteFile

PART_BYTES = 8 << 20
_PARTS_OF_A_SIZE = 1000  # then it doubles, so that S3's 10,000 parts hold its largest object


class Draft(RemoteFile):
    def __init__(self, bucket: Bucket, key: str, staging: str) -> None:
        self.name, self._bucket, self._staging = key, bucket, staging
        self._staged_key = draft_key(staging, "partial")
        self._edges = [0]
        """Where each staged part starts, and lastly the tail."""
        self._tail = bytearray()
        self._mends: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
        self._upload: Upload | None = None
        self._staged: RangeReader | None = None
        self._failure: StorageError | None = None
        self._cleanup = ExitStack()

    @property
    def size(self) -> int:
        return self._edges[-1] + len(self._tail)

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        if (start := self.position - self._edges[-1]) < 0:
            part = bisect_right(self._edges, self.position) - 1
            content = bytes(content[: self._edges[part + 1] - self.position])
            self._mends[part].append((self.position, content))
        else:
            self._tail += bytes(max(0, start - len(self._tail)))
            self._tail[start : start + len(content)] = content
        self.position += len(content)
        try:
            self._stage()
        except StorageError as error:
            self._failure = error
            raise
        return len(content)

    def _stage(self) -> None:
        length = PART_BYTES << len(self._edges) // _PARTS_OF_A_SIZE
        while len(self._tail) >= 3 * length and not (self._staged or self._failure):
            if self._upload is None:
                self._cleanup.callback(self._bucket.request, "delete_object", Key=self._staged_key)
                upload = Upload(self._bucket, self._staged_key, self._staging)
                self._upload = self._cleanup.enter_context(upload)
            self._upload.add(self._tail[:length])
            del self._tail[:length]
            self._edges.append(self._edges[-1] + length)

    def readinto(self, buffer: Any) -> int:
        if (start := self.position) >= self._edges[-1]:
            return self._give(buffer, self._tail, start - self._edges[-1])
        part = bisect_right(self._edges, start) - 1
        stop = min(start + len(buffer), self._edges[part + 1])
        return self._give(buffer, self._mended(part, range(start, stop)), 0)

    def _mended(self, part: int, span: range) -> bytearray:
        staged, content = self._sealed(), bytearray()
        staged.seek(span.start)
        while len(content) < len(span) and (piece := staged.read(len(span) - len(content))):
            content += piece
        for place, mend in self._mends.get(part, ()):
            start, stop = max(place, span.start), min(place + len(mend), span.stop)
            if start < stop:
                content[start - span.start : stop - span.start] = mend[start - place : stop - place]
        return content

    def _sealed(self) -> RangeReader:
        if self._staged is None:
            assert self._upload
            self._upload.complete()
            etag = self._bucket.request("head_object", Key=self._staged_key)["ETag"]
            self._staged = RangeReader(self._bucket, self._staged_key, self._edges[-1], etag)
        return self._staged

    def check(self) -> None:
        """Raise what a reader or writer may have taken for a fault of the file."""
        if failure := self._failure or (self._staged and self._staged.failure):
            raise failure

    def commit(self) -> None:
        if self._upload is None:
            self._bucket.request("put_object", Key=self.name, Body=self._tail)
            return
        self._sealed()
        with Upload(self._bucket, self.name, self._staging) as upload:
            for part, edges in enumerate(pairwise(self._edges)):
                if part in self._mends:
                    upload.add(self._mended(part, range(*edges)))
                else:
                    upload.add_copy(self._staged_key, range(*edges))
            upload.add(self._tail)
            upload.complete()

    def close(self) -> None:
        with suppress(StorageError):  # what is left is cleared with the rest of the title's work
            self._cleanup.close()
        self._tail = bytearray()
        super().close()
