"""The Python interface. Each function imports only what it needs: only `run` loads Ray."""

import math
from collections.abc import Callable
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.compute import Compute
from pipeline.errors import UsageError
from pipeline.forecast.outlook import Forecast
from pipeline.order import Order
from pipeline.progress import Progress
from pipeline.records import Receipt
from pipeline.selection import Selection
from pipeline.settings import Device, Settings
from pipeline.status import Status, read_status
from pipeline.storage import open_store
from pipeline.summary import Summary

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Location = str | PathLike[str]


def upscale(
    source: Location,
    output: Location,
    settings: Settings | None = None,
    *,
    start: float | None = None,
    duration: float | None = None,
    device: Device = "auto",
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Receipt:
    """Upscale one video in this process. `start` and `duration`, in seconds, cut an excerpt."""
    if (start or 0) < 0 or (duration is not None and duration <= 0):
        raise UsageError("an excerpt needs a start of 0 or more, and a duration above 0")
    from pipeline.local import upscale_file
    from pipeline.media.reel import Span

    span = Span(start or 0, duration or math.inf) if start or duration else None
    settings, progress = settings or Settings(), progress or Progress()
    return upscale_file(fspath(source), fspath(output), settings, device, overwrite, progress, span)


def upscale_frames(
    frames: "ArrayLike", settings: Settings | None = None, *, device: Device = "auto"
) -> "NDArray[Any]":
    """Upscale grey (T, H, W) or RGB (T, H, W, 3), as uint8, uint16, or floats from 0 to 1."""
    import numpy as np

    from pipeline.engine import load_engine
    from pipeline.in_memory import upscale_array

    return upscale_array(np.asarray(frames), settings or Settings(), load_engine(device))


def preview(
    source: Location, page: Location, settings: Settings | None = None, *, device: Device = "auto"
) -> Path:
    """Write a page of a few moments of a video, before and after."""
    from pipeline.report.preview import write_preview

    write_preview(fspath(source), path := Path(page).expanduser(), settings or Settings(), device)
    return path


def plan(
    source: Location,
    dest: Location,
    settings: Settings | None = None,
    *,
    compute: Compute | None = None,
    selection: Selection | None = None,
    overwrite: bool = False,
    report: Callable[[str], None] = lambda activity: None,
) -> Forecast:
    """What `run` would do, and what it would cost. Nothing is written or thawed."""
    from pipeline.forecast.forecast import forecast

    return forecast(_order(source, dest, settings, compute, selection, overwrite), report)


def run(
    source: Location,
    dest: Location,
    settings: Settings | None = None,
    *,
    compute: Compute | None = None,
    selection: Selection | None = None,
    overwrite: bool = False,
    mock_s3: bool = False,
    progress: Progress | None = None,
) -> Summary:
    """Upscale a catalog through Prefect and Ray. A title that fails is in `Summary.failed`."""
    from flows.launch import run_catalog

    order = _order(source, dest, settings, compute, selection, overwrite)
    return run_catalog(order, mock_s3, progress or Progress())


def status(dest: Location) -> Status:
    """How a destination stands, during a run or after one."""
    return read_status(open_store(fspath(dest)))


def _order(
    source: Location,
    dest: Location,
    settings: Settings | None,
    compute: Compute | None,
    selection: Selection | None,
    overwrite: bool,
) -> Order:
    choices = settings or Settings(), compute or Compute(), selection or Selection()
    return Order(fspath(source), fspath(dest), *choices, overwrite)
