"""The terminal, and turning errors into exit codes."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import typer
from rich.console import Console

from pipeline.errors import UpreelError, UsageError

# Names of files are text, whatever brackets or colons they hold.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


@contextmanager
def reporting_errors(verbose: bool) -> Iterator[None]:
    """Set up logs, and turn known errors into one line and an exit code."""
    logging.basicConfig(level=logging.INFO if verbose else logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except UpreelError as error:
        for cause in error.args:
            err.print(f"error: {printable(cause)}", style="red")
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
    except KeyboardInterrupt:
        err.print("Stopped.")
        raise typer.Exit(130) from None


def printable(text: str) -> str:
    """A name cannot break a line or steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
