"""A count that rises while this process gets on with its work, so that a stall can be seen."""

from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event

beats = 0
stopping: ContextVar[Event | None] = ContextVar("stopping", default=None)
"""Once this event is set, work in its context ends at the next beat."""


def beat() -> None:
    global beats
    beats += 1
    if (event := stopping.get()) and event.is_set():
        raise CancelledError
