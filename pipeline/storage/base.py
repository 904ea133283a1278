"""The one interface to folders and buckets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from shutil import copyfileobj


@dataclass(frozen=True)
class Entry:
    key: str
    size: int
    stamp: str
    """Changes whenever the content may have: a modification time, or an ETag."""


class Store(ABC):
    """Objects under a root, named by keys with `/`. A store is small, and can be pickled."""

    @abstractmethod
    def url(self, key: str = "") -> str:
        """How a user would name the object."""

    @abstractmethod
    def list(self, prefix: str = "") -> Iterator[Entry]:
        """Every object under a folder-like `prefix`, which is empty or ends in `/`."""

    @abstractmethod
    def stat(self, key: str) -> Entry | None: ...

    @abstractmethod
    def open(self, key: str) -> BufferedIOBase:
        """A seekable reader that fetches only what is read."""

    @abstractmethod
    def writing(self, key: str) -> AbstractContextManager[Path]:
        """A local file to fill. It becomes the object, whole, unless the block raises."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None: ...

    def read(self, key: str) -> bytes:
        with self.open(key) as reader:
            return reader.read()

    def write(self, key: str, content: bytes) -> None:
        with self.writing(key) as path:
            path.write_bytes(content)

    def copy_to(self, other: "Store", key: str) -> None:
        with self.open(key) as reader, other.writing(key) as path, path.open("wb") as writer:
            copyfileobj(reader, writer)
