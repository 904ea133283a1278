"""What `plan` returns."""

from typing import Any, Literal

from pydantic import BaseModel

Action = Literal["upscale", "skip", "wait", "refuse"]


class Intention(BaseModel, frozen=True):
    title: str
    action: Action
    reason: str
    source: str
    output: str
    """Under `videos/`, without the suffix that the scan will choose."""
    settings: dict[str, Any]
    """Those that are not the defaults."""
    carried: dict[str, str]
    frames: int | None
    """By the source's header."""
    device_seconds: float
    output_bytes: int
    """Both are its share of the whole, by its size."""


class Forecast(BaseModel, frozen=True):
    titles: list[Intention]
    passed_over: int
    device: str
    workers: int
    seconds: int
    device_hours: float
    """Of one core, or of one GPU, like this machine's."""
    output_bytes: int
