"""The errors that users see. Their type says whether trying again can help."""


class UpreelError(Exception):
    """A fault with a known cause, told in one line. Trying again will not mend it."""


class UsageError(UpreelError):
    """The command cannot run as given."""


class BadSource(UpreelError):
    """A source cannot be upscaled."""


class BadOutput(UpreelError):
    """An output did not match its source, so it was not published."""


class StorageError(UpreelError):
    """A folder or bucket refused a request."""


class OutputExists(UpreelError):
    """An output would replace a file that upreel did not write."""
