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
from pipeline.forecast.outlook import Forecast
from pipeline.progress import Progress
from pipeline.records import Receipt
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.status import Status
from pipeline.summary import Summary
from upreel.api import plan, preview, run, status, upscale, upscale_frames

__all__ = [
    "BadOutput",
    "BadSource",
    "Compute",
    "Forecast",
    "OutputExists",
    "Progress",
    "Receipt",
    "Selection",
    "Settings",
    "Status",
    "StorageError",
    "Summary",
    "UpreelError",
    "UsageError",
    "plan",
    "preview",
    "run",
    "status",
    "upscale",
    "upscale_frames",
]
