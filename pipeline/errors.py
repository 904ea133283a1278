"""The errors that users see. Their type says whether trying again can help."""

from collections.abc import Iterator
from contextlib import contextmanager


class UpreelError(Exception):
    """A fault with a known cause, told in one line. Trying again will not mend it."""


class UsageError(UpreelError):
    """The command cannot run as given. It has an argument for each fault."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class BadSource(UpreelError):
    """A source cannot be upscaled."""


class BadOutput(UpreelError):
    """An output did not match its source, so it was not published."""


class OutputExists(UpreelError):
    """An output would replace a file that upreel did not write."""


class StorageError(UpreelError):
    """A folder or bucket refused a request."""


class Forbidden(StorageError):
    """One object may not be read."""


class NoAccess(StorageError, UsageError):
    """No credentials, no bucket or no right to write: no title can succeed."""


class StorageUnavailable(StorageError):
    """A store is down, busy or full. Unlike the others, this may pass."""


class ObjectChanged(StorageError):
    """An object is gone, or is no longer the one that was being read."""


class InColdStorage(StorageError):
    """An object must be restored before it can be read."""


class Stopped(UpreelError):
    """The run is ending. Nothing is wrong with the title."""


def one_line(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, UpreelError) else f"{type(error).__name__}: {text}"


@contextmanager
def naming(source: str) -> Iterator[None]:
    """For where no title's row says which file is meant."""
    try:
        yield
    except (BadSource, BadOutput) as error:
        raise type(error)(f"{source}: {error}") from error
