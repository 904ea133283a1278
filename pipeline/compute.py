"""Where a run computes, and for how long. None of this changes an output."""

import os

from pydantic import BaseModel, PositiveFloat, PositiveInt

from pipeline.settings import Device

STALL_SECONDS, MEMORY_PER_WORKER = 900, 2 << 30


class Compute(BaseModel, frozen=True, extra="forbid"):
    device: Device = "auto"
    workers: PositiveInt | None = None
    """The most that upscale at once. By default, as many as the machine or cluster can hold."""
    ray_address: str | None = None
    """By default, a Ray of this run's own on this machine."""
    max_device_hours: PositiveFloat | None = None
    """Begin no segment once so much time has gone into segments, summed over devices."""
    stall_seconds: PositiveFloat = STALL_SECONDS
    """A worker that makes no progress for so long is replaced."""

    @property
    def cluster_address(self) -> str | None:
        return self.ray_address or os.environ.get("RAY_ADDRESS")
