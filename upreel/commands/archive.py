"""Commands on a catalog and its destination."""

import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from pipeline.choices import KEYS
from pipeline.compute import Compute
from pipeline.errors import OutputExists
from pipeline.job import REPORT
from pipeline.ledger import check_is_destination
from pipeline.order import Order
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.storage import open_store
from upreel import api
from upreel.console import err, out, printable
from upreel.options import DestArgument, JsonOption, OverwriteOption, SourceArgument, command
from upreel.progress_bar import ProgressBar
from upreel.showing import show_cleaned, show_forecast, show_json, show_status, show_summary


@command(KEYS)
def plan(
    settings: Settings,
    compute: Compute,
    selection: Selection,
    source: SourceArgument,
    dest: DestArgument,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Say what a run would do and cost, from short trials. Nothing is written or thawed."""
    with err.status("reading the catalog") as activity:
        forecast = api.plan(
            source,
            dest,
            settings,
            compute=compute,
            selection=selection,
            overwrite=overwrite,
            report=activity.update,
        )
    (show_json if as_json else show_forecast)(forecast)


@command()
def status(dest: DestArgument, as_json: JsonOption = False) -> None:
    """Show progress, time left and failures, from the destination alone."""
    (show_json if as_json else show_status)(api.status(dest))


@command()
def report(dest: DestArgument) -> None:
    """Bring the report up to date now. A run does so every few minutes, and when it ends."""
    from pipeline.report.page import refresh_report

    check_is_destination(store := open_store(dest))
    if (page := refresh_report(store)) is None:
        raise OutputExists(f"{store.url(REPORT)} exists and upreel did not write it; move it")
    out.print(printable(page))


@command(KEYS)
def run(
    settings: Settings,
    compute: Compute,
    selection: Selection,
    source: SourceArgument,
    dest: DestArgument,
    mock_s3: Annotated[
        bool, Option("--mock-s3", help="Go through an embedded S3 server, and copy to DEST.")
    ] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Upscale a catalog through Prefect and Ray. Run it again to resume."""
    started = time.monotonic()
    with ProgressBar() as bar:
        summary = api.run(
            source,
            dest,
            settings,
            compute=compute,
            selection=selection,
            overwrite=overwrite,
            mock_s3=mock_s3,
            progress=bar,
        )
    show_summary(summary, time.monotonic() - started)
    raise typer.Exit(1 if summary.failed else 130 if summary.was_cancelled else 0)


@command([key for key in KEYS if key != "redo"], settle_seconds=30, skip_hopeless=True)
def deploy(
    settings: Settings,
    compute: Compute,
    selection: Selection,
    source: SourceArgument,
    dest: DestArgument,
    cron: Annotated[str, Option(help="When to run, as five cron fields.")] = "0 2 * * *",
    timezone: Annotated[str, Option(help="Of the schedule, as Europe/Oslo.")] = "UTC",
    name: Annotated[
        str | None,
        Option(
            help="Deploying again under a name replaces it.", show_default="from SOURCE and DEST"
        ),
    ] = None,
    work_pool: Annotated[
        str | None, Option(help="A Prefect work pool to run on.", show_default="serve from here")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Run a catalog on a schedule, taking up its new and changed titles each time."""
    from flows import deployment

    order = Order(source, dest, settings, compute, selection, overwrite)
    made = deployment.make_deployment(order, name=name, cron=cron, timezone=timezone)
    if work_pool:
        deployment.put_on_work_pool(made, work_pool)
    where = f"on the work pool {work_pool}" if work_pool else "while this command does"
    out.print(printable(f"upreel/{made.name} runs at '{cron}' ({timezone}), {where}"))
    if not work_pool:
        deployment.serve(made)


@command()
def clean(
    dest: DestArgument,
    unfinished: Annotated[
        bool, Option("--unfinished", help="Also unfinished segments and records of failure.")
    ] = False,
) -> None:
    """Remove what killed runs left in a destination. Live runs and other files are left alone."""
    from pipeline import cleaning

    show_cleaned(cleaning.clean(open_store(dest), unfinished))


@command(["scale", "preset", "model", "steps", "codec", "crf", "seed", "device"])
def demo(
    settings: Settings,
    compute: Compute,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to put it all.")] = Path(
        "upreel-demo"
    ),
) -> None:
    """Draw sample footage, degrade it, and restore it through Prefect, Ray and a mock S3."""
    from upreel.demo import Demo

    started, sample = time.monotonic(), Demo(folder)
    with err.status("drawing footage"):
        sample.prepare(settings.scale)
    with ProgressBar() as bar:
        summary = sample.run(settings, compute, bar)
    show_summary(summary, time.monotonic() - started)
    if summary.failed:
        raise typer.Exit(1)
    ours, lanczos = sample.compare(settings.scale)
    out.print(f"Picture  {sample.comparison} (Lanczos, upreel, truth)")
    out.print(f"Luma PSNR against the truth: upreel {ours:.2f} dB, Lanczos {lanczos:.2f} dB")


COMMANDS = (plan, run, status, report, deploy, clean, demo)
