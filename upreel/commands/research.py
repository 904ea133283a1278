"""Commands for comparing and training models."""

from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text
from typer import Argument, Option

from pipeline.choices import Choices
from pipeline.compute import Compute
from upreel.console import err, out
from upreel.options import StartOption, VideoArgument, command, seconds
from upreel.showing import show_evaluation, show_table

_TUNING = ["scale", "steps", "kernel", "weights", "narrow", "temporal_augmentation", "seed"]


@command(["scale", "narrow"])
def models(choices: Choices) -> None:
    """List the models, with their size, the frames that they use and their paper."""
    from upreel.inventory import inventory

    show_table(inventory(choices))


@command([*_TUNING, "metric", "device"])
def evaluate(
    choices: Choices,
    compute: Compute,
    source: Annotated[str, Argument(help="A sharp video, or a folder or s3:// prefix of them.")],
    folder: Annotated[Path, Argument(metavar="OUT", help="A folder for the table and plot.")],
    preset: Annotated[
        list[str] | None,
        Option(help="Repeat for several.", show_default="all three, unless a model is named"),
    ] = None,
    model: Annotated[
        list[str] | None, Option(help="Others to compare, likewise.", show_default="lanczos")
    ] = None,
    track: Annotated[
        list[str] | None, Option(help="bicubic, blind, codec or noisy.", show_default="all four")
    ] = None,
    frames: Annotated[int, Option(min=1, help="How many to take of each video.")] = 40,
) -> None:
    """Degrade sharp videos, upscale them again, and score each preset and model."""
    from upreel import evaluation

    comparison = evaluation.Comparison.of(preset, model, track, choices)
    with err.status("evaluating") as status:
        outcome = evaluation.evaluate(
            source,
            folder,
            comparison,
            frames,
            compute.device,
            lambda done: status.update(Text(done)),
        )
    show_evaluation(outcome.table, outcome.failures, outcome.folder)
    raise typer.Exit(1 if outcome.failures else 0)


@command(["scale", "kernel", "narrow", "seed", "device"])
def train(
    choices: Choices,
    compute: Compute,
    material: Annotated[
        Path,
        Argument(
            exists=True,
            help="A folder of sharp photographs and clips; for a scorer, a table of opinions.",
        ),
    ],
    folder: Annotated[Path, Argument(metavar="OUT", help="A folder for weights and checkpoints.")],
    network: Annotated[
        str,
        Option(
            "--network",
            "--model",
            metavar="NAME",
            help="One of the engine's (small, medium, large, x3, x4, estimator, deinterlacer), "
            "one that `upreel models` lists, or a scorer (niqe, nima, deepqa, hiqa, metaiqa).",
        ),
    ] = "medium",
    steps: Annotated[
        int | None,
        Option(min=1, help="How many to take.", show_default="40,000; 1,000 for a scorer"),
    ] = None,
    start: Annotated[
        str | None,
        Option(metavar="FILE", help="Weights to go on from, or for x3 and x4 to follow."),
    ] = None,
    teacher: Annotated[
        str | None,
        Option(metavar="FILE", help="Learn the pictures of these weights, or of medium or large."),
    ] = None,
) -> None:
    """Train a network on your own material. Run it again to resume from its checkpoint."""
    from upreel import training

    def report(done: int, loss: float) -> None:
        out.print(f"Step {done:,} of {task.steps:,}, loss {loss:.4f}")

    task = training.Task.of(network, steps, start, teacher, choices)
    out.print(f"Wrote {training.train(material, folder, task, compute.device, report)}")


@command(["device"])
def flow(
    compute: Compute,
    video: VideoArgument,
    folder: Annotated[Path, Argument(metavar="[OUT]", help="A folder for the pictures.")] = Path(
        "upreel-flow"
    ),
    method: Annotated[
        str, Option(help="lucas-kanade, tv-l1, clg-tv, ce-liu, papenberg or sparse.")
    ] = "lucas-kanade",
    start: StartOption = None,
    frames: Annotated[int, Option(min=1, max=1000, help="How many pairs to draw.")] = 25,
) -> None:
    """Draw a video's optical flow, and the frame difference before and after following it."""
    from upreel.flow_pictures import draw_flow

    with err.status("estimating flow"):
        drawn = draw_flow(
            video, folder, method, seconds("--start", start) or 0, frames, compute.device
        )
    out.print(f"Wrote {drawn.pictures:,} pictures to {drawn.folder}")
    out.print(
        f"Mean frame difference: {drawn.before:.2f} levels, and {drawn.after:.2f} along the flow"
    )


COMMANDS = (models, evaluate, train, flow)
