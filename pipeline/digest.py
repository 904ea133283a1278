"""Hashes: short ones for the names of objects, and whole ones of content."""

import hashlib
import io

from vsr import pulse

_CHUNK_BYTES = 1 << 20
_LONGEST_SKIP_BYTES = 16 << 20


def digest(*parts: object) -> str:
    text = "\0".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


class HashingReader(io.BufferedIOBase):
    """Hashes a file while others read it, so that it need not be fetched again for that."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self.name = getattr(file, "name", "")
        self._file, self._hash, self._hashed = file, hashlib.sha256(), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int | None = -1) -> bytes:
        start = self._file.tell()
        if 0 < start - self._hashed <= _LONGEST_SKIP_BYTES:
            self.read(start - self._file.seek(self._hashed))
            self._file.seek(start)
        content = self._file.read(size)
        if start <= self._hashed < start + len(content):
            self._hash.update(content[self._hashed - start :])
            self._hashed = start + len(content)
        return content

    def sha256(self) -> str:
        """Of the whole file. Reads whatever nobody has."""
        self._file.seek(self._hashed)
        while self.read(_CHUNK_BYTES):
            pulse.beat()
        return self._hash.hexdigest()
