"""upreel upscales whole video archives, training on each segment's own footage."""

from pipeline.compute import Compute
from pipeline.errors import (
    BadOutput,
    BadSource,
    OutputExists,
    StorageError,
    UpreelError,
    UsageError,
)
from pipeline.progress import Progress
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.summary import Summary
from upreel.api import run, upscale

__all__ = [
    "BadOutput",
    "BadSource",
    "Compute",
    "OutputExists",
    "Progress",
    "Selection",
    "Settings",
    "StorageError",
    "Summary",
    "UpreelError",
    "UsageError",
    "run",
    "upscale",
]
