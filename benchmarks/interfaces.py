"""Every command and the Python interface, on one second, a long title and a large catalog.

The inputs are made from `video`. The long title is joined from copies, so it costs little to make.
"""

import os
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import av
import typer

from benchmarks.command import time_upreel, write_looped
from benchmarks.rig.titles import copy_receipt
from pipeline.settings import Settings
from pipeline.storage import open_store


def main(
    video: Path,
    minutes: Annotated[int, typer.Option(help="Of the long title, which is 1920×1080.")] = 90,
    titles: int = 10_000,
    only: Annotated[str, typer.Option(help="Time just the rows that hold this.")] = "",
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        video = video.absolute()
        os.chdir(scratch)
        write_looped(video, Path("second.mp4"), 512, 288, 25)
        _write_long(video, Path("long.mp4"), minutes)
        _write_catalog(video, titles)
        for name, command in _rows().items():
            if only in name:
                print(f"{name:44}{_seconds(command):8.1f} s", flush=True)


def _rows() -> dict[str, str]:
    return {
        "--help": "--help",
        "models": "models",
        "second: upscale": "upscale second.mp4 a.mp4",
        "second: Python upscale": "upreel.upscale('second.mp4', 'a.mp4')",
        "second: Python upscale_frames": "import av; "
        "frames = av.open('second.mp4').decode(video=0); "
        "upreel.upscale_frames([own.to_ndarray(format='rgb24') for own in frames])",
        "second: preview": "preview second.mp4",
        "second: flow": "flow second.mp4",
        "second: evaluate": "evaluate second.mp4 scores --preset balanced --track blind",
        "second: plan": "plan second.mp4 one",
        "second: run": "run second.mp4 one",
        "second: Python run": "upreel.run('second.mp4', 'two')",
        "second: run, all done": "run second.mp4 one",
        "second: status": "status one",
        "second: train, 20 steps": "train material weights --steps 20",
        "demo": "demo",
        "long: preview": "preview long.mp4",
        "long: plan": "plan long.mp4 three",
        "long: upscale of an excerpt": "upscale long.mp4 b.mp4 --start 30:00 --duration 1",
        "long: flow, from the middle": "flow long.mp4 --start 30:00 --frames 5",
        "catalog: plan of a folder": "plan many four",
        "catalog: plan of a CSV": "plan many.csv four",
        "catalog: report, from receipts": "report done",
        "catalog: report, up to date": "report done",
        "catalog: run, all done": "run many done",
        "catalog: status": "status done",
        "catalog: clean": "clean done",
        "catalog: run --limit 20": "run many.csv five --limit 20",
    }


def _seconds(command: str) -> float:
    if "(" not in command:
        return time_upreel(*command.split()).seconds
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"import upreel; {command}"], check=True)
    return time.perf_counter() - started


def _write_long(video: Path, path: Path, minutes: int) -> None:
    write_looped(video, piece := Path("piece.mp4"), 1920, 1080, 250)
    with av.open(piece) as source, av.open(path, "w") as output:
        own = source.streams.video[0]
        stream, length = output.add_stream_from_template(own), own.duration or 0
        packets = [
            (bytes(p), p.pts or 0, p.dts or 0, p.is_keyframe) for p in source.demux(own) if p.size
        ]
        for copy in range(minutes * 6):
            for content, pts, dts, is_keyframe in packets:
                packet = av.Packet(content)
                packet.pts, packet.dts = pts + copy * length, dts + copy * length
                packet.time_base, packet.stream, packet.is_keyframe = (
                    own.time_base or Fraction(1),
                    stream,
                    is_keyframe,
                )
                output.mux(packet)


def _write_catalog(video: Path, titles: int) -> None:
    for folder in ("many", "material"):
        Path(folder).mkdir()
    os.link("second.mp4", "material/second.mp4")
    write_looped(video, Path("tiny.mp4"), 160, 96, 25)
    names = [f"many/reel {number:05d}.mp4" for number in range(titles)]
    for name in names:
        os.link("tiny.mp4", name)
    rows = (f"{name};{2 + number % 3};shelf {number}" for number, name in enumerate(names))
    Path("many.csv").write_text("\n".join(["source;scale;place", *rows]))
    time_upreel("run", "many", "done", "--limit", 1)
    copy_receipt(open_store("many"), open_store("done"), Settings())


if __name__ == "__main__":
    typer.run(main)
