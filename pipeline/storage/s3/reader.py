"""Reading an object by ranges."""

import io
from abc import abstractmethod
from threading import Lock
from typing import Any

from cachetools import LRUCache

from pipeline.errors import StorageError
from pipeline.storage.s3.bucket import Bucket

_BLOCK_BYTES, _MOST_BLOCKS_AT_ONCE = 128 << 10, 32
_SMALL_BYTES = 8 << 20
# The segments that a worker takes in turn share the file's header and the frames between them.
_blocks = LRUCache[tuple[object, int], bytes](48 << 20, getsizeof=len)
_blocks_lock = Lock()


class RemoteFile(io.RawIOBase):
    """The place in a file whose bytes are elsewhere."""

    position = 0

    @property
    @abstractmethod
    def size(self) -> int: ...

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position

    def _give(self, buffer: Any, content: bytes | bytearray, start: int) -> int:
        piece = content[start : start + len(buffer)]
        buffer[: len(piece)] = piece
        self.position += len(piece)
        return len(piece)


class RangeReader(RemoteFile):
    """One version of an object. The longer it is read in order, the more is fetched at once."""

    def __init__(self, bucket: Bucket, key: str, size: int, etag: str) -> None:
        self.name, self._bucket, self._size, self._etag = key, bucket, size, etag
        self._version, self._run = (bucket, key, etag), range(0)
        self.failure: StorageError | None = None
        """FFmpeg may take a failed read for damage, or for the end; whoever opened this checks."""

    @property
    def size(self) -> int:
        return self._size

    def readinto(self, buffer: Any) -> int:
        if self.position >= self._size or self.failure:
            return 0
        number, start = divmod(self.position, _BLOCK_BYTES)
        with _blocks_lock:
            block = _blocks.get((self._version, number))
        return self._give(buffer, block or self._fetch(number, len(buffer)), start)

    def _fetch(self, number: int, wanted_bytes: int) -> bytes:
        first = self._run.start if 0 <= number - self._run.stop <= 2 else number
        # A small object, such as a segment, is likely to be read whole.
        wanted_bytes = self._size if self._size <= _SMALL_BYTES else wanted_bytes
        count = min(_MOST_BLOCKS_AT_ONCE, 1 + (number - first) // 4 + wanted_bytes // _BLOCK_BYTES)
        self._run = range(first, number + count)
        span = f"bytes={number * _BLOCK_BYTES}-{(number + count) * _BLOCK_BYTES - 1}"
        try:
            reply = self._bucket.request(
                "get_object", Key=self.name, Range=span, IfMatch=self._etag
            )
        except StorageError as error:
            self.failure = error
            raise
        content: bytes = reply["Body"]
        with _blocks_lock:
            for block, start in enumerate(range(0, len(content), _BLOCK_BYTES), number):
                _blocks[self._version, block] = content[start : start + _BLOCK_BYTES]
        return content
