"""A folder as a store."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

from pipeline.errors import StorageError
from pipeline.storage.base import Entry, Store


@dataclass(frozen=True)
class FolderStore(Store):
    root: Path
    staging: str = "work"
    """Where files lie while they are written: out of sight, yet on the same file system."""

    def url(self, key: str = "") -> str:
        return str(self.root / key)

    def list(self, prefix: str = "") -> Iterator[Entry]:
        for folder, folders, names in os.walk(self.root / prefix, onerror=_refuse_unless_gone):
            folders.sort()
            keys = (Path(folder, name).relative_to(self.root).as_posix() for name in sorted(names))
            yield from filter(None, map(self.stat, keys))

    def stat(self, key: str) -> Entry | None:
        path = self.root / key
        with _named_errors(path):
            if not path.is_file():
                return None
            status = path.stat()
        return Entry(key, status.st_size, str(status.st_mtime_ns))

    def open(self, key: str) -> BufferedIOBase:
        with _named_errors(self.root / key):
            return (self.root / key).open("rb")

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        path = self.root / key
        unfinished = self.root / self.staging / f".{uuid.uuid4().hex}.partial"
        try:
            with _named_errors(path):
                unfinished.parent.mkdir(parents=True, exist_ok=True)
                yield unfinished
                # A receipt must not outlive, across a power cut, the file that it vouches for.
                with unfinished.open("rb+") as written:
                    os.fsync(written.fileno())
                path.parent.mkdir(parents=True, exist_ok=True)
                unfinished.replace(path)
        finally:
            with suppress(OSError):
                unfinished.unlink()

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            path = self.root / key
            with _named_errors(path):
                path.unlink(missing_ok=True)
            # As in a bucket, a folder ends with its last object; the top ones stay.
            with suppress(OSError):
                for folder in Path(key).parents[:-2]:
                    (self.root / folder).rmdir()


@contextmanager
def _named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}") from error


def _refuse_unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise StorageError(f"{error.filename}: {error.strerror}") from error
