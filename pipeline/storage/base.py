"""The one interface to folders and buckets."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from io import BufferedIOBase
from shutil import copyfileobj
from typing import ClassVar, Literal, Self
from uuid import uuid4

from pipeline.errors import ObjectChanged

DRAFT = r"\.[0-9a-f]{32}\.(partial|upload)"
"""What a writer that is killed can leave in the staging folder. Deleting it frees all it holds."""

Temperature = Literal["warm", "cold", "thawing"]


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    size: int
    stamp: str
    """Changes whenever the content may have: a modification time, or an ETag."""
    modified_s: float = field(default=0, compare=False)
    """By the store's own clock."""
    temperature: Temperature = field(default="warm", compare=False)
    """Only a warm object can be read. A listing does not tell; `stat` does."""


class Store(ABC):
    """Objects under a root, named by keys with `/`. A store is small, and can be pickled."""

    shows_unfinished_files: ClassVar[bool]
    """Whether a file can be seen while another program is still copying it in."""

    @abstractmethod
    def url(self, key: str = "") -> str:
        """How a user would name the object."""

    @abstractmethod
    def list(self, prefix: str = "") -> Iterator[Entry]:
        """Every object whose key starts with `prefix`, in the order of their keys."""

    @abstractmethod
    def stat(self, key: str) -> Entry | None: ...

    @abstractmethod
    def reading(self, entry: Entry) -> AbstractContextManager[BufferedIOBase]:
        """A seekable reader of that very version, or `ObjectChanged` by the end of the block."""

    @abstractmethod
    def writing(self, key: str) -> AbstractContextManager[BufferedIOBase]:
        """A file to write, mend and read back. It becomes the object unless the block raises."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """In any order."""

    @abstractmethod
    def staging_in(self, folder: str) -> Self:
        """The same store, with its drafts in `folder`, which is empty or ends in `/`."""

    def outwaiting(self, seconds: float) -> Self:
        """The same store, with each request waiting so long for an outage to end."""
        return self

    def thaw(self, key: str) -> None:
        """Ask for a cold object to be made readable."""
        raise NotImplementedError

    def open(self, key: str) -> AbstractContextManager[BufferedIOBase]:
        if (entry := self.stat(key)) is None:
            raise ObjectChanged(f"{self.url(key)}: no such file")
        return self.reading(entry)

    def read(self, key: str) -> bytes:
        with self.open(key) as reader:
            return reader.read()

    def write(self, key: str, content: bytes) -> None:
        with self.writing(key) as writer:
            writer.write(content)

    def copy_to(self, other: "Store", key: str) -> None:
        with self.open(key) as reader, other.writing(key) as writer:
            copyfileobj(reader, writer)


def draft_key(staging: str, kind: Literal["partial", "upload"]) -> str:
    return f"{staging}.{uuid4().hex}.{kind}"
