"""Where a run computes. None of this changes an output."""

import os

from pydantic import BaseModel, PositiveInt

from pipeline.settings import Device


class Compute(BaseModel, frozen=True, extra="forbid"):
    device: Device = "auto"
    workers: PositiveInt | None = None
    """By default, one for each GPU; with none, as many as the cores and memory allow."""
    ray_address: str | None = None
    """By default, a Ray of this run's own on this machine."""

    @property
    def cluster_address(self) -> str | None:
        return self.ray_address or os.environ.get("RAY_ADDRESS")
