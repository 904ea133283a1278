"""How near `upreel plan` comes to the run that follows it, on a catalog of your choosing."""

import tempfile
import time
from pathlib import Path

import typer

import upreel
from pipeline.settings import Preset


def main(source: Path, preset: Preset = "balanced") -> None:
    settings = upreel.Settings(preset=preset)
    with tempfile.TemporaryDirectory() as dest:
        started = time.monotonic()
        plan = upreel.plan(source, dest, settings)
        planned = time.monotonic()
        done = upreel.run(source, dest, settings).done
        seconds = time.monotonic() - planned
    busy_s = sum(
        own or 0 for row in done for own in (row.scan_s, row.segments_s, row.join_s, row.verify_s)
    )
    figures = {
        "titles": (sum(title.action == "upscale" for title in plan.titles), len(done)),
        "seconds": (plan.seconds, seconds),
        "device-seconds": (plan.device_hours * 3600, busy_s),
        "megabytes": (plan.output_bytes / 1e6, sum(row.output_bytes or 0 for row in done) / 1e6),
    }
    print(f"Planning took {planned - started:.0f} s\n{'':16}{'plan':>8}{'run':>8}")
    for name, (expected, found) in figures.items():
        print(f"{name:16}{expected:8.1f}{found:8.1f}{expected / found - 1:+8.0%}")


if __name__ == "__main__":
    typer.run(main)
