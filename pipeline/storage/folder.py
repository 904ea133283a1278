"""A folder as a store."""

import errno
import io
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any, Self

from pipeline.errors import NoAccess, ObjectChanged, StorageError, StorageUnavailable
from pipeline.storage.base import Entry, Store, draft_key

_PASSING = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOENT)
_FORBIDDEN = (errno.EACCES, errno.EPERM, errno.EROFS)
_MOST_MOVES = 10
_ABSENT = (FileNotFoundError, NotADirectoryError)


@dataclass(frozen=True)
class FolderStore(Store):
    root: Path
    staging: str = "work/"
    """Where files lie while they are written: out of sight, yet on the same file system."""

    shows_unfinished_files = True

    @classmethod
    def new_in(cls, folder: Path) -> Self:
        """A folder that is named for this moment, so that nothing in it replaces anything."""
        stamp = f"{datetime.now():%Y-%m-%d-%H%M%S}"
        roots = (folder / (stamp + f"-{number}" * (number > 1)) for number in count(1))
        return cls(next(root for root in roots if not root.exists()), staging="")

    def url(self, key: str = "") -> str:
        return str(self.root / key)

    def staging_in(self, folder: str) -> Self:
        return replace(self, staging=folder)

    def list(self, prefix: str = "") -> Iterator[Entry]:
        start = prefix.rpartition("/")[2]
        folder, names = prefix.removesuffix(start), []
        path = self.root / folder
        with _named_errors(path), suppress(*_ABSENT), os.scandir(path) as found:
            own = (item for item in found if item.name.startswith(start))
            names = sorted(item.name + "/" * item.is_dir(follow_symlinks=False) for item in own)
        for name in names:
            if name.endswith("/"):
                yield from self.list(folder + name)
            elif entry := self.stat(folder + name):
                yield entry

    def stat(self, key: str) -> Entry | None:
        path = f"{self.root}/{key}"
        with _named_errors(path), suppress(*_ABSENT):
            status = os.stat(path)  # noqa: PTH116 - three times as fast, over a large catalog
            if stat.S_ISREG(status.st_mode):
                # A copy may be given its original's date, but not its time of change.
                changed_s = max(status.st_mtime, status.st_ctime)
                return Entry(key, status.st_size, str(status.st_mtime_ns), changed_s)
        return None

    @contextmanager
    def reading(self, entry: Entry) -> Iterator[io.BufferedIOBase]:
        path = self.root / entry.key
        try:
            with io.BufferedReader(_File(path, "r", path)) as reader:
                yield reader
        except Exception:
            self._check_unchanged(entry)  # which would be the cause
            raise
        self._check_unchanged(entry)

    def _check_unchanged(self, entry: Entry) -> None:
        if self.stat(entry.key) != entry:
            raise ObjectChanged(f"{self.url(entry.key)}: changed while it was being read")

    @contextmanager
    def writing(self, key: str) -> Iterator[io.BufferedIOBase]:
        path, draft = self.root / key, self.root / draft_key(self.staging, "partial")
        try:
            with _named_errors(path, writing=True):
                draft.parent.mkdir(parents=True, exist_ok=True)
            with io.BufferedRandom(_File(draft, "w+", path)) as file:
                yield file
                file.flush()
                # A receipt must not outlive, across a power cut, the file that it vouches for.
                with _named_errors(path, writing=True):
                    os.fsync(file.fileno())
            with _named_errors(path, writing=True):
                _move(draft, path)
        finally:
            with suppress(OSError):
                draft.unlink()

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            path = self.root / key
            with _named_errors(path, writing=True):
                path.unlink(missing_ok=True)
            # As in a bucket, a folder ends with its last object; the top ones stay.
            with suppress(OSError):
                for folder in Path(key).parents[:-2]:
                    (self.root / folder).rmdir()


class _File(io.FileIO):
    """Its errors name the object, and cannot be mistaken for those of another open file."""

    def __init__(self, path: Path, mode: str, known_as: Path) -> None:
        self._known_as = known_as
        with _named_errors(known_as, writing=mode != "r"):
            super().__init__(str(path), mode)

    def readinto(self, buffer: Any) -> int | None:
        with _named_errors(self._known_as):
            return super().readinto(buffer)

    def write(self, content: Any) -> int:
        with _named_errors(self._known_as, writing=True):
            return super().write(content)


def _move(draft: Path, path: Path) -> None:
    """Another run may empty the folder, and so remove it, just after it has been made."""
    for tries_left in reversed(range(_MOST_MOVES)):
        with suppress(*(FileNotFoundError, FileExistsError) if tries_left else ()):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)
            return


@contextmanager
def _named_errors(path: Path | str, writing: bool = False) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = StorageUnavailable if error.errno in _PASSING else StorageError
        kind = NoAccess if writing and error.errno in _FORBIDDEN else kind
        raise kind(f"{path}: {error.strerror}") from error
