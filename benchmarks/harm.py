"""Does any awkward clip end below Lanczos? Each kind is made from a folder of sharp clips."""

import tempfile
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import torch
import typer
from torch import Tensor
from torch.nn import functional as F

from benchmarks.clips import Clip, frame_psnr_db, read_clips, table_row, upscaled
from pipeline.settings import Preset, Settings

_ALLOWED_DB = 0.3


def _blurred(luma: Tensor, height: int, width: int) -> Tensor:
    padded = F.pad(luma, (width // 2,) * 2 + (height // 2,) * 2, mode="replicate")
    return F.avg_pool2d(padded, (height, width), 1)


def _defocused_background(clip: Clip) -> Clip:
    luma, (height, width) = _blurred(_blurred(clip.luma, 7, 7), 5, 5), clip.luma.shape[2:]
    subject = ..., slice(height // 3, 2 * height // 3), slice(width // 3, 2 * width // 3)
    luma[subject] = clip.luma[subject]
    return Clip(luma, clip.chroma)


def _fast_motion(clip: Clip) -> Clip:
    def rolled(planes: Tensor, step: int) -> Tensor:
        return torch.stack([frame.roll(step * time, -1) for time, frame in enumerate(planes)])

    return Clip(rolled(clip.luma, 74), rolled(clip.chroma, 37))


def _grain(clip: Clip) -> Clip:
    white = torch.randn(clip.luma.shape, generator=torch.Generator().manual_seed(0))
    return Clip(clip.luma + 4 * white + 12 * _blurred(white, 3, 3), clip.chroma)


def _lit(clip: Clip, gains: Tensor) -> Clip:
    gains = gains.view(-1, 1, 1, 1)
    return Clip((clip.luma - 16) * gains + 16, (clip.chroma - 128) * gains.clamp(max=1) + 128)


def _captioned(clip: Clip) -> Clip:
    height, width = clip.luma.shape[2:]
    ink = np.zeros((height, width), np.uint8)
    cv2.putText(ink, "Reel 4, take 2", (20, height - 30), 0, 0.9, 255, 2, cv2.LINE_AA)
    return Clip(clip.luma.lerp(torch.tensor(235.0), torch.from_numpy(ink) / 255), clip.chroma)


def _letterboxed(clip: Clip) -> Clip:
    luma, chroma = clip.luma.clone(), clip.chroma.clone()
    luma[..., :42, :] = luma[..., -43:, :] = 16
    chroma[..., :21, :] = chroma[..., -21:, :] = 128
    return Clip(luma, chroma)


def _cropped(clip: Clip, frames: int, height: int, width: int) -> Clip:
    """Mirrored outward where the clip is smaller."""

    def planes(given: Tensor, step: int) -> Tensor:
        grow = [(0, 0)] * 2 + [(0, height), (0, width)]
        mirrored = np.pad(given[:frames].numpy(), grow, "symmetric")
        return torch.from_numpy(mirrored[..., : height // step, : width // step].copy())

    return Clip(planes(clip.luma, 1), planes(clip.chroma, 2))


_LOW_RATE = {"qmin": "14", "qmax": "14", "bf": "2"}
_HDR = {"pix_fmt": "yuv420p10le", "color_trc": "smpte2084", "color_primaries": "bt2020"}
_KINDS: dict[str, tuple[Callable[[Clip], Clip], dict[str, Any]]] = {
    "defocused background": (_defocused_background, {}),
    "motion blur": (lambda clip: Clip(_blurred(clip.luma, 1, 9), clip.chroma), {}),
    "fast motion": (_fast_motion, {}),
    "film grain": (_grain, {}),
    "fade": (lambda clip: _lit(clip, torch.linspace(1, 0, len(clip.luma))), {}),
    "flashes": (lambda clip: _lit(clip, 1 + 2.0 * (torch.arange(len(clip.luma)) % 5 == 2)), {}),
    "flat": (lambda clip: Clip(clip.luma * 0 + 117, clip.chroma * 0 + 101), {}),
    "black": (lambda clip: _lit(clip, torch.zeros(len(clip.luma))), {}),
    "captions": (_captioned, {}),
    "letterbox": (_letterboxed, {}),
    "one frame": (lambda clip: Clip(clip.luma[:1], clip.chroma[:1]), {}),
    "32×32": (lambda clip: _cropped(clip, len(clip.luma), 64, 64), {}),
    "10-bit HDR": (lambda clip: Clip(clip.luma * 0.45 + 40, clip.chroma / 2 + 64), _HDR),
    "MPEG-2": (lambda clip: clip, {"codec": "mpeg2video", **_LOW_RATE}),
    "MPEG-4": (lambda clip: clip, {"codec": "mpeg4", **_LOW_RATE}),
    "DV": (lambda clip: _cropped(clip, 4, 1152, 1440), {"codec": "dvvideo"}),
}


def main(
    sharp: Annotated[Path, typer.Argument(help="A folder of sharp clips.")],
    preset: Preset = "balanced",
    steps: int | None = None,
    frames: int = 16,
    clips_per_kind: int = 2,
) -> None:
    clips = list(read_clips(sharp, frames))
    cases = [(name, clip, dict[str, Any]()) for name, clip in clips]
    turns = cycle(clips)
    for kind, (change, encoding) in _KINDS.items():
        for name, clip in islice(turns, clips_per_kind):
            cases.append((f"{name}, {kind}", change(clip), encoding))
    print(f"{'dB':34}{'Lanczos':>10}{'luma gain':>10}{'chroma':>10}")
    harmed = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, clip, encoding in cases:
            depth = encoding.get("pix_fmt", "yuv420p")
            truth = Clip.read(clip.write(Path(scratch, "truth.mkv"), pix_fmt=depth))
            name_of_source = "small.avi" if "codec" in encoding else "small.mkv"
            source = truth.halved().write(Path(scratch, name_of_source), **encoding)
            plain, ours = (
                _scores(upscaled(source, settings), truth)
                for settings in (Settings(model="lanczos"), Settings(preset=preset, steps=steps))
            )
            print(table_row(name, [plain[0], *(ours - plain)]), flush=True)
            harmed += [name] * bool((plain - ours).max() > _ALLOWED_DB)
    print(f"More than {_ALLOWED_DB} dB below Lanczos: {'; '.join(harmed) or 'none'}")
    raise typer.Exit(bool(harmed))


def _scores(output: Clip, truth: Clip) -> np.ndarray:
    pairs = (output.luma, truth.luma), (output.chroma, truth.chroma)
    return np.array([float(frame_psnr_db(*pair).mean()) for pair in pairs])


if __name__ == "__main__":
    typer.run(main)
