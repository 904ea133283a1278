"""The speed ratio: upreel's whole command against the peer's network alone, in one run."""

import tempfile
from pathlib import Path
from typing import Annotated

import av
import typer

from benchmarks.command import time_upreel, write_looped


def main(
    video: Path,
    preset: Annotated[list[str], typer.Option()] = ["balanced"],  # noqa: B006
    flow: Annotated[bool, typer.Option(help="Time `upreel run` as well.")] = False,
    device: str = "auto",
) -> None:
    with av.open(str(video)) as container:
        sizes = [(frame.width, frame.height) for frame in container.decode(video=0)]
    costs = {"--help": time_upreel("--help")}
    start_ups = {}
    with tempfile.TemporaryDirectory() as scratch:
        if flow:
            tiny = Path(scratch, "tiny.mp4")
            write_looped(video, tiny, 32, 32, 1)
            start_ups["upscale"] = time_upreel("upscale", tiny, f"{scratch}/a.mp4", "--steps", 1)
            start_ups["run"] = time_upreel("run", tiny, f"{scratch}/tiny", "--steps", 1)
        for name in preset:
            options = "--preset", name, "--device", device
            costs[f"upscale {name}"] = time_upreel("upscale", video, f"{scratch}/a.mp4", *options)
            if flow:
                costs[f"run {name}"] = time_upreel("run", video, f"{scratch}/{name}", *options)

    # A child's peak memory starts at its parent's, so PyTorch is loaded only now.
    from benchmarks.peer import peer_fps
    from vsr.runtime import pick_device

    peer = peer_fps(*sizes[0], pick_device(device))
    print(f"{len(sizes)} frames of {sizes[0][0]}×{sizes[0][1]}; the peer runs at {peer:.2f} fps")
    print(f"--help answers in {costs.pop('--help').seconds:.2f} s")
    for name, cost in start_ups.items():
        print(f"{name} takes {cost.seconds:.1f} s for one tiny frame")
    for name, cost in costs.items():
        fps = len(sizes) / cost.seconds
        memory = f"  {cost.peak_gb:.2f} GB" * name.startswith("upscale")
        print(f"{name:18}{cost.seconds:7.1f} s{fps:8.2f} fps  ratio {fps / peer:5.2f}{memory}")


if __name__ == "__main__":
    typer.run(main)
