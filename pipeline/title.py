"""A title, and the names that follow from it."""

from dataclasses import dataclass
from posixpath import splitext

from pipeline.digest import digest
from pipeline.settings import Settings
from pipeline.storage import Entry, Store


@dataclass(frozen=True, slots=True)
class Title:
    entry: Entry
    path: str
    """The source's, relative to the folder or catalog file that lists it."""
    output: str = ""
    """A name of the user's choosing, without its suffix."""
    is_repeated: bool = False
    """Whether its source has other outputs too."""
    keeps_suffix: bool = False
    """Whether `a.mov` becomes `a.mov.mp4`, because another title is called `a` too."""
    carried: tuple[tuple[str, str], ...] | None = None
    """The other cells of its row, if a catalog file lists it."""

    @property
    def name(self) -> str:
        return as_text(
            f"{self.path} → {self.output}" if self.is_repeated and self.output else self.path
        )

    @property
    def stem(self) -> str:
        return self.output or splitext(self.path)[0]

    @property
    def family(self) -> str:
        """Titles whose outputs could collide share it."""
        return digest(self.stem.casefold())

    @property
    def id(self) -> str:
        return f"{self.family}-{digest(self.path)[:8]}"

    def output_name(self, suffix: str) -> str:
        return (self.path if self.keeps_suffix else self.stem) + suffix


@dataclass(frozen=True, slots=True)
class Item:
    """A title as a catalog lists it."""

    store: Store
    title: Title
    settings: Settings
    origin: str = ""
    """Its row in a catalog file."""
    absence: str = ""
    """Why its source cannot be read, where the row names none that can."""


def as_text(key: str) -> str:
    """A key with any bytes that are not text made visible, so that a record can hold it."""
    return key.encode(errors="surrogateescape").decode(errors="backslashreplace")
