"""Do time and memory stay level as a title grows longer, and does a 4K one fit?"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.command import time_upreel, write_looped


def main(
    video: Annotated[Path, typer.Argument(help="Resized and looped to make each case.")],
    case: Annotated[list[str], typer.Option(help="WIDTHxHEIGHTxFRAMES.")] = [  # noqa: B006
        "160x90x1000",
        "160x90x10000",
        "3840x2160x30",
    ],
    preset: str = "balanced",
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name in case:
            width, height, frames = map(int, name.split("x"))
            source = Path(scratch, "source.mp4")
            write_looped(video, source, width, height, frames)
            cost = time_upreel("upscale", source, Path(scratch, "out.mp4"), "--preset", preset)
            pace = cost.seconds / (width * height * frames) * 1e6
            print(
                f"{name:16}{cost.seconds:8.1f} s{pace:8.3f} s per megapixel{cost.peak_gb:7.2f} GB"
            )


if __name__ == "__main__":
    typer.run(main)
