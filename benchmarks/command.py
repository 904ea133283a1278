"""Timing a whole command, from start to exit, and making footage to time it on."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_gb: float
    """Resident memory of the command's largest process."""


def time_upreel(*arguments: str | Path | int) -> Cost:
    command = [sys.executable, "-m", "upreel", *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9)


def write_looped(video: Path, path: Path, width: int, height: int, frames: int) -> None:
    with av.open(str(video)) as source, av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", 25, {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = width, height
        for number, frame in enumerate(islice(cycle(source.decode(video=0)), frames)):
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, 25), 0
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
