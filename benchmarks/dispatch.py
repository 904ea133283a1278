"""How busy the real flow keeps many Ray actors that only wait."""

import random
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import typer

import upreel
from benchmarks.rig.waiter import Waiter
from flows.environment import environment


def main(workers: int = 256, seconds: float = 180, most_segments: int = 60) -> None:
    """Titles have from 1 to `most_segments` segments. The actors' start counts in `seconds`."""
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "in")).mkdir()
        titles = round(workers * seconds / Waiter.SEGMENT_S / ((1 + most_segments) / 2))
        for number in range(titles):
            (source / f"{number:06d}.mp4").write_bytes(bytes(rng.randint(1, most_segments)))
        # On few cores, so many processes take longer to start than Ray allows.
        with (
            patch("flows.staffing.Worker", Waiter),
            environment(RAY_worker_register_timeout_seconds="600", RAY_worker_niceness="0"),
        ):
            started = time.monotonic()
            summary = upreel.run(
                source, Path(scratch, "out"), compute=upreel.Compute(workers=workers)
            )
        logs = [np.loadtxt(path, ndmin=2) for path in Path(scratch, "out").glob("busy-*")]
    spans = np.concatenate(logs)
    # From when the last actor has begun, until the last segment is handed out.
    first, last = max(own[0, 0] for own in logs), spans[:, 0].max()
    busy = np.diff(spans.clip(first, last)).sum() / (last - first) / workers
    print(
        f"{len(summary.done):,} titles, {len(spans):,} segments, {time.monotonic() - started:.0f} s"
    )
    print(f"{len(logs)} actors were {busy:.1%} busy over {last - first:.0f} s")


if __name__ == "__main__":
    typer.run(main)
