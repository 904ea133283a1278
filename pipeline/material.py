"""Reading a folder of photographs and clips to train the priors on."""

import logging
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import torch
from torch import Tensor

from pipeline.errors import UsageError

_RUN_FRAMES, _RUN_SPACING, _RUNS_PER_CLIP = 96, 1000, 8
_SMALLEST_PX = 128

logger = logging.getLogger(__name__)


def read_material(folder: Path, in_colour: bool = False) -> Iterator[Tensor]:
    """Each photograph, and a few runs of frames from each clip: luma (T, H, W), or (T, 3, H, W)."""
    found = False
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        try:
            for run in _runs(path, "yuv444p" if in_colour else "gray"):
                found = True
                yield torch.from_numpy(np.stack(run))
        except av.FFmpegError as error:
            logger.info("passing over %s: %s", path, error.strerror)
    if not found:
        raise UsageError(f"{folder}: holds no photograph or clip of {_SMALLEST_PX} pixels or more")


def _runs(path: Path, pixel_format: str) -> Iterator[list[np.ndarray]]:
    with av.open(f"file:{path}", metadata_errors="replace") as container:
        # FFmpeg would render a text file as a video of a terminal.
        if not container.streams.video or container.format.name == "tty":
            return
        stream = container.streams.video[0]
        width, height = stream.width, stream.height
        if min(width, height) < _SMALLEST_PX:
            return
        run = []
        frames = zip(range(_RUNS_PER_CLIP * _RUN_SPACING), container.decode(stream), strict=False)
        for index, frame in frames:
            if index % _RUN_SPACING < _RUN_FRAMES:
                run.append(frame.reformat(width, height, pixel_format).to_ndarray())
            elif run:
                yield run
                run = []
        if run:
            yield run
