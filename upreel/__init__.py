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
from pipeline.settings import Settings
from upreel.api import run, upscale

__all__ = [
    "BadOutput",
    "BadSource",
    "Compute",
    "OutputExists",
    "Progress",
    "Settings",
    "StorageError",
    "UpreelError",
    "UsageError",
    "run",
    "upscale",
]
