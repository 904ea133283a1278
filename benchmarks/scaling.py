"""Do time and memory stay level as a title grows longer, and does a 4K one fit?"""

import tempfile
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import av
import typer

from benchmarks.command import time_upreel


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
            _write_looped(video, source, width, height, frames)
            cost = time_upreel("upscale", source, Path(scratch, "out.mp4"), "--preset", preset)
            pace = cost.seconds / (width * height * frames) * 1e6
            print(
                f"{name:16}{cost.seconds:8.1f} s{pace:8.3f} s per megapixel{cost.peak_gb:7.2f} GB"
            )


def _write_looped(video: Path, path: Path, width: int, height: int, frames: int) -> None:
    with av.open(str(video)) as source, av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", 25, {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = width, height
        for number, frame in enumerate(islice(cycle(source.decode(video=0)), frames)):
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, 25), 0
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))


if __name__ == "__main__":
    typer.run(main)
