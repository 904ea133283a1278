"""The Python interface. Each function imports only what it needs: `upscale` runs without Ray."""

from os import PathLike, fspath

from pipeline.compute import Compute
from pipeline.progress import Progress
from pipeline.records import Receipt
from pipeline.selection import Selection
from pipeline.settings import Device, Settings
from pipeline.summary import Summary


def upscale(
    source: str | PathLike[str],
    output: str | PathLike[str],
    settings: Settings | None = None,
    *,
    device: Device = "auto",
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Receipt:
    """Upscale one video in this process. Raises an `UpreelError` if it cannot be done."""
    from pipeline.local import upscale_file

    settings, progress = settings or Settings(), progress or Progress()
    return upscale_file(fspath(source), fspath(output), settings, device, overwrite, progress)


def run(
    source: str | PathLike[str],
    dest: str | PathLike[str],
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

    settings, compute = settings or Settings(), compute or Compute()
    selection, progress = selection or Selection(), progress or Progress()
    return run_catalog(
        fspath(source), fspath(dest), settings, compute, selection, overwrite, mock_s3, progress
    )
