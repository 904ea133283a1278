"""Titles with a known fault, which the report should bring to the top."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.clips import Clip

FAULTS = ("combing", "damage", "oversharpening", "fallback")


@contextmanager
def plant(fault: str, sharp: Path, stem: Path) -> Iterator[Path]:
    """A copy of `sharp` at half its size, to be upscaled in this process within the block."""
    clip = Clip.read(sharp, 30).halved()
    luma, options = clip.luma.clone(), {"crf": "16", "g": "10"}
    if fault == "combing":
        # Too few frames for the scan to take them for interlaced video.
        luma[8:24:4, :, 1::2] = clip.luma[10:26:4, :, 1::2]
    elif fault == "oversharpening":
        luma += 2.5 * (luma - F.avg_pool2d(F.pad(luma, (2,) * 4, mode="replicate"), 5, 1))
    path = Clip(luma, clip.chroma).write(
        stem.with_suffix(".ts" if fault == "damage" else ".mp4"), "libx264", **options
    )
    if fault == "damage":
        content = np.fromfile(path, np.uint8).reshape(-1, 188)
        lost = len(content) // 2 + np.arange(0, 12, 2)
        np.delete(content, lost, 0).tofile(path)
    if fault == "fallback":
        with patch("vsr.training.loop.Schedule.rate", return_value=torch.inf):
            yield path
    else:
        yield path
