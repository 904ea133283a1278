"""How busy the real flow keeps many Ray actors that only wait."""

import random
import tempfile
import time
from _thread import interrupt_main
from contextlib import suppress
from pathlib import Path
from threading import Thread
from unittest.mock import patch

import numpy as np
import typer

import upreel
from benchmarks.rig.waiter import Waiter
from flows.environment import environment


def main(workers: int = 256, seconds: float = 60, most_segments: int = 60) -> None:
    """Watches for `seconds` once all actors are up. Titles have 1 to `most_segments` segments."""
    rng, watched_from = random.Random(0), list[float]()
    with tempfile.TemporaryDirectory() as scratch:
        (source := Path(scratch, "in")).mkdir()
        dest = Path(scratch, "out")
        for number in range(workers * 1000 // most_segments):
            (source / f"{number:06d}.mp4").write_bytes(bytes(rng.randint(1, most_segments)))

        def watch() -> None:
            while len(list(dest.glob("busy-*"))) < workers:
                time.sleep(1)
            watched_from.append(time.time())
            time.sleep(seconds + 2 * Waiter.SEGMENT_S)
            interrupt_main()

        Thread(target=watch, daemon=True).start()
        # On few cores, so many processes take longer to start than Ray allows.
        with (
            patch("flows.staffing.Worker", Waiter),
            environment(RAY_worker_register_timeout_seconds="600"),
            suppress(KeyboardInterrupt),
        ):
            upreel.run(source, dest, compute=upreel.Compute(workers=workers))
        spans = np.concatenate([np.loadtxt(path, ndmin=2) for path in dest.glob("busy-*")])
        titles = len(list(dest.glob("receipts/*")))
    busy = np.diff((spans - watched_from[0]).clip(0, seconds)).sum() / seconds / workers
    print(f"{titles:,} titles and {len(spans):,} segments were done")
    print(f"{workers} actors were {busy:.1%} busy over {seconds:.0f} s")


if __name__ == "__main__":
    typer.run(main)
