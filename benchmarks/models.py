"""The papers' systems on a benchmark's own files, each in a process with one thread.

Both commands print a Markdown table. An input and its truth have the same name.
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import torch
import typer

import upreel
from benchmarks.clips import Clip
from pipeline.engine import load_engine
from upreel.inventory import weight_count
from vsr.roster import ROSTER
from vsr.scores import psnr_db, ssim

# How far each is narrowed, and its steps: a few minutes of one core at most.
_BUDGETS = {
    "slvsr": (1, 4000),
    "slvsr-frvsr": (4, 1500),
    "zssr": (2, 1500),
    "deep-de": (8, 600),
    "vsrnet": (4, 1500),
    "vespcn": (1, 2000),
    "sttn": (4, 1500),
    "toflow": (8, 500),
    "mmcnn": (4, 250),
    "sosr": (4, 250),
    "tosr": (4, 300),
    "memc-net": (8, 300),
    "multiboot-vsr": (4, 600),
    "sof-vsr": (8, 800),
    "ddan": (4, 150),
    "drvsr": (4, 1000),
    "tann": (4, 1500),
    "frvsr": (4, 400),
    "str-resnet": (4, 400),
    "rrcn": (2, 300),
    "rbpn": (8, 150),
}

app = typer.Typer()
Lanes = Annotated[int, typer.Option(help="How many run at once.")]


@dataclass(frozen=True)
class Trial:
    psnr_db: float
    ssim: float
    weights: int
    steps: int
    study_s: float
    fps: float
    total_s: float
    peak_gb: float


def _try(source: Path, truths: Path, choices: dict[str, Any]) -> Trial:
    torch.set_num_threads(1)
    settings, started = upreel.Settings(codec="ffv1", **choices), time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        receipt = upreel.upscale(source, output := Path(scratch, "out.mkv"), settings, device="cpu")
        total_s, usage = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF)
        frames = list(
            zip(Clip.read(output).luma, Clip.read(truths / source.name).luma, strict=True)
        )
    db, similarity = (
        fmean(float(score(ours[None], true[None], border_px=8)) for ours, true in frames)
        for score in (psnr_db, ssim)
    )
    rows = receipt.segments
    return Trial(
        db,
        similarity,
        weight_count(load_engine("cpu").model(settings, settings.scale)),
        sum(row.steps for row in rows),
        sum(row.estimate_s + row.train_s for row in rows),
        len(frames) / sum(row.upscale_s for row in rows),
        total_s,
        usage.ru_maxrss * 1024 / 1e9,
    )


@app.command()
def table(source: Path, truths: Path, model: list[str] | None = None, lanes: Lanes = 1) -> None:
    """Every model on one clip, with the kernel that upreel's estimator finds."""
    print(
        "| Model | PSNR | SSIM | Narrow | Weights | Steps | Training, s | fps | GB |\n|---"
        + "|---:" * 8
        + "|"
    )
    with ProcessPoolExecutor(lanes, max_tasks_per_child=1) as pool:
        trials = {}
        for name in model or ROSTER:
            choices: dict[str, Any] = {"model": name, "kernel": "learned"}
            choices |= dict(zip(("narrow", "steps"), _BUDGETS.get(name, ()), strict=False))
            trials[name, choices.get("narrow", 1)] = pool.submit(_try, source, truths, choices)
        for (name, narrow), future in trials.items():
            own = future.result()
            print(
                f"| `{name}` | {own.psnr_db:.2f} | {own.ssim:.4f} | {narrow} | {own.weights:,} "
                f"| {own.steps:,} | {own.study_s:.0f} | {own.fps:.2f} | {own.peak_gb:.1f} |",
                flush=True,
            )


@app.command()
def slvsr(
    sources: Path,
    truths: Path,
    model: str = "slvsr",
    kernel: str = "kernelgan",
    narrow: int = 1,
    steps: int | None = None,
    ablate: Annotated[bool, typer.Option(help="Also without temporal augmentation.")] = False,
    lanes: Lanes = 1,
) -> None:
    """A row of the paper's tables: PSNR and SSIM for each clip of a folder."""
    clips = sorted(sources.iterdir())
    names = "".join(f" {clip.stem} |" for clip in clips)
    print(
        f"| Temporal augmentation |{names} Mean | Steps | Seconds |\n|---"
        + "|---:" * (len(clips) + 3)
        + "|"
    )
    with ProcessPoolExecutor(lanes, max_tasks_per_child=1) as pool:
        for is_on in (True, False)[: 1 + ablate]:
            choices = {
                "model": model,
                "kernel": kernel,
                "narrow": narrow,
                "steps": steps,
                "temporal_augmentation": is_on,
            }
            trials = list(pool.map(_try, clips, [truths] * len(clips), [choices] * len(clips)))
            db, similarity, taken, seconds = (
                fmean(getattr(own, name) for own in trials)
                for name in ("psnr_db", "ssim", "steps", "total_s")
            )
            cells = "".join(f" {own.psnr_db:.2f}/{own.ssim:.4f} |" for own in trials)
            mean = f"{db:.2f}/{similarity:.4f} | {taken:,.0f} | {seconds:.0f}"
            print(f"| {'on' if is_on else 'off'} |{cells} {mean} |", flush=True)


if __name__ == "__main__":
    app()
