"""Commands on one video."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.compute import Compute
from pipeline.errors import UsageError
from pipeline.records import Receipt
from pipeline.settings import Settings
from pipeline.storage import FolderStore
from upreel import api
from upreel.console import err, out, printable
from upreel.options import (
    ONE_MACHINE,
    OverwriteOption,
    StartOption,
    VideoArgument,
    command,
    seconds,
)
from upreel.progress_bar import ProgressBar
from upreel.showing import show_title


@command(ONE_MACHINE)
def upscale(
    settings: Settings,
    compute: Compute,
    source: Annotated[str, Argument(metavar="IN", help="A video: a path, or an s3:// URL.")],
    output: Annotated[
        str, Argument(metavar="OUT", help="A .mp4, .mov, .mkv or .mxf file to write.")
    ],
    start: StartOption = None,
    duration: Annotated[
        str | None, Option(metavar="TIME", help="Only an excerpt, so long.")
    ] = None,
    receipt: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write checksums, settings and metrics, as JSON."),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Upscale one video, in this process, with no services."""
    started = time.monotonic()
    if receipt:
        _check_receipt(receipt, Path(output))
    with ProgressBar() as bar:
        made = api.upscale(
            source,
            output,
            settings,
            start=seconds("--start", start),
            duration=seconds("--duration", duration),
            device=compute.device,
            overwrite=overwrite,
            progress=bar,
        )
    if receipt:
        FolderStore(receipt.parent, staging="").write(
            receipt.name, made.model_dump_json(indent=1).encode()
        )
    show_title(made.title, output, time.monotonic() - started)


@command([key for key in ONE_MACHINE if key not in ("codec", "crf", "container", "metric")])
def preview(
    settings: Settings,
    compute: Compute,
    video: VideoArgument,
    page: Annotated[
        Path | None, Argument(metavar="[PAGE]", show_default="NAME.preview.html, in this folder")
    ] = None,
) -> None:
    """Make a page of a few telling moments, before and after, with the blur and noise found."""
    with err.status("previewing"):
        page = api.preview(
            video, page or f"{Path(video).stem}.preview.html", settings, device=compute.device
        )
    out.print(f"Wrote {printable(str(page))}")


def _check_receipt(receipt: Path, output: Path) -> None:
    if receipt.resolve() == output.resolve():
        raise UsageError("--receipt: it would replace the output")
    try:
        Receipt.model_validate_json(
            receipt.read_bytes() if receipt.stat().st_size < 1 << 28 else b""
        )
    except FileNotFoundError:
        pass
    except (OSError, ValueError):
        raise UsageError(f"--receipt: {receipt} exists, and is no receipt") from None


COMMANDS = (upscale, preview)
