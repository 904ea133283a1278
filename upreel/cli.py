"""The command line. Heavy libraries load inside commands, so that `--help` is instant."""

import time
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text
from typer import Argument, Option

from pipeline.compute import STALL_SECONDS, Compute
from pipeline.selection import Selection
from pipeline.settings import NetworkName, Settings
from upreel import api
from upreel.console import (
    ProgressBar,
    command,
    err,
    out,
    printable,
    show_cleaned,
    show_evaluation,
    show_summary,
    show_title,
)
from upreel.options import (
    AspectOption,
    CodecOption,
    ContainerOption,
    CrfOption,
    CropOption,
    DestArgument,
    DeviceHoursOption,
    DeviceOption,
    FieldsOption,
    HeightOption,
    LimitOption,
    ModelOption,
    OverwriteOption,
    PresetOption,
    RayAddressOption,
    RestoreOption,
    ScaleOption,
    SeedOption,
    SettleOption,
    SizeOption,
    SourceArgument,
    StallOption,
    StepsOption,
    VerboseOption,
    WorkersOption,
    gathered,
)

app = typer.Typer(
    help="Upscale videos faithfully: measure their blur and noise, train on them, keep the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def upscale(
    context: typer.Context,
    source: Annotated[str, Argument(metavar="IN", help="A video: a path, or an s3:// URL.")],
    output: Annotated[
        str, Argument(metavar="OUT", help="A .mp4, .mov, .mkv or .mxf file to write.")
    ],
    scale: ScaleOption = 2,
    height: HeightOption = None,
    size: SizeOption = None,
    preset: PresetOption = "balanced",
    model: ModelOption = "cascade",
    steps: StepsOption = None,
    codec: CodecOption = None,
    crf: CrfOption = None,
    container: ContainerOption = None,
    fields: FieldsOption = "auto",
    crop: CropOption = None,
    aspect: AspectOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Upscale one video, in this process, with no services."""
    started = time.monotonic()
    with command(verbose), ProgressBar() as bar:
        receipt = api.upscale(
            source,
            output,
            gathered(Settings, context),
            device=device,
            overwrite=overwrite,
            progress=bar,
        )
    show_title(receipt.title, output, time.monotonic() - started)


@app.command()
def run(
    context: typer.Context,
    source: SourceArgument,
    dest: DestArgument,
    scale: ScaleOption = 2,
    height: HeightOption = None,
    size: SizeOption = None,
    preset: PresetOption = "balanced",
    model: ModelOption = "cascade",
    steps: StepsOption = None,
    codec: CodecOption = None,
    crf: CrfOption = None,
    container: ContainerOption = None,
    fields: FieldsOption = "auto",
    crop: CropOption = None,
    aspect: AspectOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    ray_address: RayAddressOption = None,
    limit: LimitOption = None,
    max_device_hours: DeviceHoursOption = None,
    stall_seconds: StallOption = STALL_SECONDS,
    restore: RestoreOption = False,
    redo: Annotated[
        list[str], Option(help="A title, folder or pattern to do again. Repeat for several.")
    ] = [],  # noqa: B006
    settle_seconds: SettleOption = 0,
    skip_hopeless: Annotated[
        bool, Option("--skip-hopeless", help="Leave titles that would only fail again.")
    ] = False,
    mock_s3: Annotated[
        bool, Option("--mock-s3", help="Go through an embedded S3 server, and copy to DEST.")
    ] = False,
    overwrite: OverwriteOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Upscale a catalog through Prefect and Ray. Run it again to resume."""
    started = time.monotonic()
    with command(verbose), ProgressBar() as bar:
        summary = api.run(
            source,
            dest,
            gathered(Settings, context),
            compute=gathered(Compute, context),
            selection=gathered(Selection, context),
            overwrite=overwrite,
            mock_s3=mock_s3,
            progress=bar,
        )
    show_summary(summary, time.monotonic() - started)
    raise typer.Exit(1 if summary.failed else 130 if summary.was_cancelled else 0)


@app.command()
def deploy(
    context: typer.Context,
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
    scale: ScaleOption = 2,
    height: HeightOption = None,
    size: SizeOption = None,
    preset: PresetOption = "balanced",
    model: ModelOption = "cascade",
    steps: StepsOption = None,
    codec: CodecOption = None,
    crf: CrfOption = None,
    container: ContainerOption = None,
    fields: FieldsOption = "auto",
    crop: CropOption = None,
    aspect: AspectOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    workers: WorkersOption = None,
    ray_address: RayAddressOption = None,
    limit: LimitOption = None,
    max_device_hours: DeviceHoursOption = None,
    stall_seconds: StallOption = STALL_SECONDS,
    restore: RestoreOption = False,
    settle_seconds: SettleOption = 30,
    skip_hopeless: Annotated[
        bool, Option("--skip-hopeless/--retry-hopeless", help="Titles that would only fail again.")
    ] = True,
    overwrite: OverwriteOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Run a catalog on a schedule, taking up its new and changed titles each time."""
    with command(verbose):
        choices = (
            gathered(Settings, context),
            gathered(Compute, context),
            gathered(Selection, context),
        )
        from flows import deployment

        made = deployment.make_deployment(
            source, dest, *choices, overwrite, name=name, cron=cron, timezone=timezone
        )
        if work_pool:
            deployment.put_on_work_pool(made, work_pool)
        where = f"on the work pool {work_pool}" if work_pool else "while this command does"
        out.print(printable(f"upreel/{made.name} runs at '{cron}' ({timezone}), {where}"))
        if not work_pool:
            deployment.serve(made)


@app.command()
def clean(
    dest: DestArgument,
    unfinished: Annotated[
        bool, Option("--unfinished", help="Also unfinished segments and records of failure.")
    ] = False,
    verbose: VerboseOption = False,
) -> None:
    """Remove what killed runs left in a destination. Live runs and other files are left alone."""
    with command(verbose):
        from pipeline import cleaning
        from pipeline.storage import open_store

        show_cleaned(cleaning.clean(open_store(dest), unfinished))


@app.command()
def demo(
    context: typer.Context,
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where to put it all.")] = Path(
        "upreel-demo"
    ),
    scale: ScaleOption = 2,
    preset: PresetOption = "balanced",
    model: ModelOption = "cascade",
    steps: StepsOption = None,
    codec: CodecOption = None,
    crf: CrfOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    verbose: VerboseOption = False,
) -> None:
    """Draw sample footage, degrade it, and restore it through Prefect, Ray and a mock S3."""
    started = time.monotonic()
    with command(verbose):
        from upreel.demo import Demo

        settings, sample = gathered(Settings, context), Demo(folder)
        with err.status("drawing footage"):
            sample.prepare(settings.scale)
        with ProgressBar() as bar:
            summary = sample.run(settings, Compute(device=device), bar)
        show_summary(summary, time.monotonic() - started)
        if summary.failed:
            raise typer.Exit(1)
        ours, lanczos = sample.compare(settings.scale)
    out.print(f"Picture  {sample.comparison} (Lanczos, upreel, truth)")
    out.print(f"Luma PSNR against the truth: upreel {ours:.2f} dB, Lanczos {lanczos:.2f} dB")


@app.command()
def evaluate(
    source: Annotated[str, Argument(help="A sharp video, or a folder or s3:// prefix of them.")],
    folder: Annotated[Path, Argument(metavar="OUT", help="A folder for the table and plot.")],
    preset: Annotated[
        list[str] | None, Option(help="Repeat for several.", show_default="all three")
    ] = None,
    model: Annotated[
        list[str] | None, Option(help="Others to compare, likewise.", show_default="lanczos")
    ] = None,
    track: Annotated[
        list[str] | None, Option(help="bicubic, blind, codec or noisy.", show_default="all four")
    ] = None,
    frames: Annotated[int, Option(min=1, help="How many to take of each video.")] = 40,
    scale: ScaleOption = 2,
    steps: StepsOption = None,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    verbose: VerboseOption = False,
) -> None:
    """Degrade sharp videos, upscale them again, and score each preset and model."""
    with command(verbose), err.status("evaluating") as status:
        from upreel import evaluation

        plan = evaluation.Comparison.model_validate(
            {
                name: names
                for name, names in (("preset", preset), ("model", model), ("track", track))
                if names
            }
        )
        settings = Settings.model_validate({"scale": scale, "steps": steps, "seed": seed})
        outcome = evaluation.evaluate(
            source, folder, plan, settings, frames, device, lambda done: status.update(Text(done))
        )
    show_evaluation(outcome.table, outcome.failures, outcome.folder)
    raise typer.Exit(1 if outcome.failures else 0)


@app.command()
def train(
    material: Annotated[
        Path,
        Argument(exists=True, file_okay=False, help="A folder of sharp photographs and clips."),
    ],
    folder: Annotated[Path, Argument(metavar="OUT", help="A folder for weights and checkpoints.")],
    network: Annotated[NetworkName, Option(help="Which one to train.")] = "medium",
    steps: Annotated[int, Option(min=1, help="How many steps to take.")] = 40_000,
    start: Annotated[
        Path | None,
        Option(
            exists=True, dir_okay=False, help="Weights to go on from, or for x3 and x4 to follow."
        ),
    ] = None,
    device: DeviceOption = "auto",
    seed: Annotated[int, Option(min=0, help="Seeds the training.")] = 0,
    verbose: VerboseOption = False,
) -> None:
    """Train one of the networks that upreel ships. Run it again to resume from its checkpoint."""
    with command(verbose):
        from upreel.training import train as train_prior

        path = train_prior(
            material,
            folder,
            network=network,
            steps=steps,
            start=start,
            seed=seed,
            device=device,
            report=lambda done, loss: out.print(f"Step {done:,} of {steps:,}, loss {loss:.4f}"),
        )
    out.print(f"Wrote {path}")
