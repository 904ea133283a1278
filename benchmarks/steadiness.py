"""Does fidelity decay over a long shot, or step where the shot is split into segments?"""

import tempfile
from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor
from torch.nn import functional as F

import upreel
from benchmarks.clips import Clip, frame_psnr_db, table_row
from pipeline.settings import Preset, Settings

_SIDE_PX, _ENDS = 128, 200
_PAN_PX = 0.13  # a frame; it goes to and fro, so that the last frames show what the first did


def main(
    video: Annotated[Path, typer.Argument(help="Its first frame is the scene.")],
    preset: Preset = "balanced",
    frames: int = 2000,
) -> None:
    scene = Clip.read(video, 1).luma
    print(f"{'':34}{'first dB':>10}{'last dB':>10}{'at splits':>10}{'elsewhere':>10}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, speed in (("still", 0), ("slow pan", _PAN_PX)):
            luma = _filmed(scene, frames, speed)
            truth = Clip(luma, torch.full((frames, 2, _SIDE_PX // 2, _SIDE_PX // 2), 128.0))
            source, output = truth.halved().write(Path(scratch, "a.mkv")), Path(scratch, "b.mkv")
            receipt = upreel.upscale(source, output, Settings(preset=preset, codec="ffv1"))
            result = Clip.read(output).luma
            psnr = frame_psnr_db(result, luma)
            # How much the error changes from a frame to the next, in 8-bit levels.
            steps = (result - luma).diff(dim=0).square().mean((1, 2, 3)).sqrt()
            splits = torch.zeros(len(steps), dtype=torch.bool)
            splits[[segment.first_frame - 1 for segment in receipt.segments[1:]]] = True
            figures = (
                psnr[:_ENDS].mean(),
                psnr[-_ENDS:].mean(),
                steps[splits].max(),
                steps[~splits].max(),
            )
            print(table_row(name, map(float, figures)))


def _filmed(scene: Tensor, frames: int, speed_px: float) -> Tensor:
    height, width = scene.shape[2:]
    shifts = (torch.arange(frames) % _ENDS - _ENDS / 2).abs() * speed_px
    theta = torch.tensor([[_SIDE_PX / width, 0, 0], [0, _SIDE_PX / height, 0]]).repeat(frames, 1, 1)
    theta[:, 0, 2], theta[:, 1, 2] = 2 * shifts / width, shifts / height
    grid = F.affine_grid(theta, [frames, 1, _SIDE_PX, _SIDE_PX], align_corners=False)
    moved = F.grid_sample(scene.expand(frames, -1, -1, -1), grid, "bicubic", "reflection", False)
    return moved.round().clamp(0, 255)


if __name__ == "__main__":
    typer.run(main)
