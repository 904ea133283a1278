"""What to find out on a GPU, in one run of under ten minutes. It needs neither Ray nor Prefect.

First the device tests; then, for each size of input, the peer, the engine with frames already on
the device, the whole command with one and several workers, and a profile. Without a GPU, the same
steps run on the CPU, with fewer frames.
"""

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import av
import cv2
import numpy as np
import torch
import typer
from torch.profiler import profile

from benchmarks.command import time_upreel
from benchmarks.peer import peer_fps
from pipeline.media.roundtrip import compress
from pipeline.settings import Settings
from upreel import demo_footage
from vsr.degradation.model import Degradation
from vsr.degradation.tiles import sample_tiles
from vsr.priors import load_cascade, load_estimator
from vsr.runtime import pick_device
from vsr.streaming import upscale_shot
from vsr.training.self_training import self_train


def main(
    out: Annotated[Path, typer.Argument(help="A folder for the profiles.")],
    height: Annotated[list[int], typer.Option()] = [480, 720, 1080],  # noqa: B006
    workers: Annotated[int, typer.Option(help="Commands that share the device.")] = 0,
    frames: Annotated[int, typer.Option(max=120)] = 0,
    tests: bool = True,
) -> None:
    device = pick_device("auto")
    on_gpu = device.type == "cuda"
    frames, workers = frames or (120 if on_gpu else 6), workers or (4 if on_gpu else 2)
    out.mkdir(parents=True, exist_ok=True)
    print(torch.cuda.get_device_name() if on_gpu else "No GPU: this is a rehearsal on the CPU")
    failed = tests and _device_tests_fail()

    footage = list(demo_footage.frames())[:frames]
    print("input   peer fps   engine fps (ratio)   command fps (ratio)   with several workers")
    for lines in height:
        width = round(lines * 8 / 9) * 2
        pictures = [cv2.resize(frame, (width, lines)) for frame in footage]
        peer = peer_fps(width, lines, device)
        engine = _engine_fps(pictures, device, out / f"profile-{lines}p.txt")
        alone, together = (_command_fps(pictures, count) for count in (1, workers))
        figures = "".join(f"{fps:13.2f} ({fps / peer:5.2f})" for fps in (engine, alone, together))
        print(f"{lines:4}p{peer:11.2f}{figures}", flush=True)
    raise typer.Exit(int(failed))


def _device_tests_fail() -> bool:
    root = Path(__file__).parents[1]
    # The shared fixtures start a mock S3, which a bare GPU host lacks and these tests do not need.
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", "tests/vsr/test_devices.py"]
    return bool(subprocess.run(command, cwd=root).returncode)


def _engine_fps(pictures: list[np.ndarray], device: torch.device, report: Path) -> float:
    """Estimating, self-training and upscaling, as one segment."""
    settings = Settings()
    estimator, prior = load_estimator(device), load_cascade(settings.recipe.network, device)
    luma = torch.from_numpy(np.stack(pictures)[..., 1]).to(device).float()

    def segment(shot: torch.Tensor) -> None:
        estimate = estimator.estimate(sample_tiles(list(shot[::15])))
        steps, rng = settings.recipe.steps, np.random.default_rng(0)
        degradation = Degradation.of([estimate], settings.scale, device)
        model = self_train(prior, [shot[:10]], degradation, steps, compress, rng).model
        *_, last = upscale_shot(model, shot[:, None], range(len(shot)), degradation)
        float(last[0, 0, 0])  # reading a value waits for the device

    with profile() as profiler:  # doubles as the warm-up
        segment(luma[:24])
    order = "self_device_time_total" if device.type == "cuda" else "self_cpu_time_total"
    report.write_text(profiler.key_averages().table(sort_by=order, row_limit=30))
    started = time.perf_counter()
    segment(luma)
    return len(luma) / (time.perf_counter() - started)


def _command_fps(pictures: list[np.ndarray], workers: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        source = f"{scratch}/source.mp4"
        with av.open(source, "w") as output:
            stream = output.add_stream("libx264", 25, {"preset": "veryfast"})
            assert isinstance(stream, av.VideoStream)
            stream.height, stream.width = pictures[0].shape[:2]
            for picture in pictures:
                output.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
            output.mux(stream.encode(None))
        started = time.perf_counter()
        with ThreadPoolExecutor(workers) as pool:
            list(
                pool.map(
                    lambda n: time_upreel("upscale", source, f"{scratch}/{n}.mp4"), range(workers)
                )
            )
        return workers * len(pictures) / (time.perf_counter() - started)


if __name__ == "__main__":
    typer.run(main)
