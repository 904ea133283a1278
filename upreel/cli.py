"""The command line. Heavy libraries load inside commands, so that `--help` is instant."""

import time
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text
from typer import Argument, Option

from pipeline.compute import Compute
from pipeline.settings import (
    CodecName,
    Container,
    Device,
    Fields,
    ModelName,
    NetworkName,
    Preset,
    Settings,
)
from upreel import api
from upreel.console import ProgressBar, command, err, out, show_evaluation, show_summary, show_title

app = typer.Typer(
    help="Upscale videos faithfully: measure their blur and noise, train on them, keep the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

ScaleOption = Annotated[int, Option(help="How many times larger along each side: 2, 3 or 4.")]
HeightOption = Annotated[
    int | None, Option(help="In place of a scale: a height, in square pixels.")
]
SizeOption = Annotated[
    str | None, Option(help="In place of a scale: a frame to fit and pad to, as 1920x1080.")
]
PresetOption = Annotated[Preset, Option(help="The balance of fidelity and speed.")]
ModelOption = Annotated[ModelName, Option(help="The engine, or plain Lanczos.")]
StepsOption = Annotated[
    int | None,
    Option(help="Self-training steps per segment; 0 turns it off.", show_default="the preset's"),
]
CodecOption = Annotated[
    CodecName | None,
    Option(
        help="ffv1 is lossless; nvenc is H.264 on an NVIDIA GPU.",
        show_default="x264, or ffv1 for alpha or over 10 bits",
    ),
]
CrfOption = Annotated[
    int | None, Option(help="Lower is better, and larger.", show_default="visually transparent")
]
ContainerOption = Annotated[
    Container | None, Option(help="The kind of file.", show_default="the one that keeps the most")
]
FieldsOption = Annotated[
    Fields, Option(help="What the source is: auto decides from its pictures, shot by shot.")
]
CropOption = Annotated[
    str | None,
    Option(help="WIDTH:HEIGHT:LEFT:TOP of the source, or none.", show_default="the file's own"),
]
AspectOption = Annotated[
    str | None, Option(help="The picture's shape, as 16:9.", show_default="the file's own")
]
DeviceOption = Annotated[Device, Option(help="auto is a GPU where there is one.")]
SeedOption = Annotated[int, Option(help="Seeds the training.")]
OverwriteOption = Annotated[
    bool, Option("--overwrite", help="Replace an output file that upreel did not write.")
]
VerboseOption = Annotated[bool, Option("--verbose", "-v", help="Show the libraries' logs.")]
WorkersOption = Annotated[
    int | None, Option(help="Ray actors.", show_default="one per GPU, or else per core")
]


def _settings(context: typer.Context) -> Settings:
    return Settings(**{k: v for k, v in context.params.items() if k in Settings.model_fields})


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
            source, output, _settings(context), device=device, overwrite=overwrite, progress=bar
        )
    show_title(receipt.title, output, time.monotonic() - started)


@app.command()
def run(
    context: typer.Context,
    source: Annotated[str, Argument(help="A video, a folder or an s3:// prefix.")],
    dest: Annotated[str, Argument(help="A folder or an s3:// prefix.")],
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
    ray_address: Annotated[
        str | None, Option(help="A Ray cluster to join.", show_default="start one here")
    ] = None,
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
            _settings(context),
            compute=Compute(device=device, workers=workers, ray_address=ray_address),
            overwrite=overwrite,
            mock_s3=mock_s3,
            progress=bar,
        )
    show_summary(summary, time.monotonic() - started)
    raise typer.Exit(1 if summary.failed else 0)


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

        settings, sample = _settings(context), Demo(folder)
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
