"""All that a user has asked of a run."""

from dataclasses import dataclass

from pipeline.compute import Compute
from pipeline.selection import Selection
from pipeline.settings import Settings


@dataclass(frozen=True)
class Order:
    """Its fields are the flow's parameters."""

    source: str
    dest: str
    settings: Settings
    compute: Compute
    selection: Selection
    overwrite: bool
