"""Upscaling frames that are in no file."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pipeline.adaptation import Student
from pipeline.engine import Engine
from pipeline.errors import BadSource, UsageError
from pipeline.media.cuts import CUT_THUMBNAIL_PX, SHORTEST_SEGMENT, CutFinder, segment_starts
from pipeline.media.geometry import Box
from pipeline.media.glance import shrink
from pipeline.media.source import check_size
from pipeline.settings import Settings
from pipeline.stopwatch import Stopwatch
from vsr.colour import ChromaGrid, Picture, PlaneRouter, model_planes
from vsr.degradation.tiles import sample_tiles
from vsr.filters import CENTRED
from vsr.streaming import upscale_shot

_OF_FILES = ("height", "size", "metric", "codec", "crf", "container", "fields", "crop", "aspect")
_WHITES = {"uint8": 255, "uint16": 65_535, "float16": 1, "float32": 1, "float64": 1}
_GRID, _SAMPLES = ChromaGrid((1, 1), CENTRED, CENTRED), 16
_TO_YUV = torch.tensor(  # BT.709, at video levels
    [[46.559, 156.629, 15.812], [-25.664, -86.336, 112.0], [112.0, -101.730, -10.270]]
)
_BLACK = torch.tensor([16.0, 128.0, 128.0])


def upscale_array(frames: np.ndarray, settings: Settings, engine: Engine) -> np.ndarray:
    _check(frames, settings)
    white, (count, height, width) = _WHITES[frames.dtype.name], frames.shape[:3]
    pictures = _Pictures(frames, white, engine.device)
    output = np.empty(
        (count, height * settings.scale, width * settings.scale, *frames.shape[3:]), frames.dtype
    )
    for number, picture in enumerate(_upscaled(pictures, settings, engine)):
        pixels = pictures.to_pixels(picture).clamp_(0, 1) * white
        output[number] = (
            (pixels.round_() if white > 1 else pixels).cpu().numpy().reshape(output.shape[1:])
        )
    return output


def _check(frames: np.ndarray, settings: Settings) -> None:
    if given := [key for key in _OF_FILES if getattr(settings, key) != getattr(Settings(), key)]:
        raise UsageError(f"{given[0]} is a setting for files, not for frames in memory")
    if (
        frames.ndim < 3
        or frames.shape[3:] not in ((), (1,), (3,))
        or not len(frames)
        or frames.shape[2] <= 4
    ):
        raise BadSource(f"give frames as (T, H, W) or as RGB (T, H, W, 3), not as {frames.shape}")
    check_size(frames.shape[2], frames.shape[1])
    if frames.dtype.name not in _WHITES:
        raise BadSource(f"give frames as uint8, uint16 or floats, not as {frames.dtype}")
    if frames.dtype.kind == "f" and not -0.25 <= frames.min() <= frames.max() <= 1.25:
        raise BadSource("frames of floats must lie between 0 and 1")


class _Pictures:
    """Converted as they are needed, so that memory holds no second copy of a clip."""

    def __init__(self, frames: np.ndarray, white: int, device: torch.device) -> None:
        self.frames, self._white, self._device = frames, white, device
        self._is_grey = frames.shape[3:] != (3,)
        self._matrix, self._black = _TO_YUV.to(device), _BLACK.to(device)

    def __getitem__(self, number: int) -> Picture:
        pixels = torch.from_numpy(np.atleast_3d(self.frames[number]).astype(np.float32)).to(
            self._device
        )
        planes = (
            (pixels.expand(-1, -1, 3) / self._white @ self._matrix.T + self._black)
            .permute(2, 0, 1)
            .contiguous()
        )
        return Picture(planes[:1], None if self._is_grey else planes[1:], None)

    def to_pixels(self, picture: Picture) -> Tensor:
        if picture.chroma is None:
            return (picture.luma[0] - 16) / 219
        planes = torch.cat([picture.luma, picture.chroma]).permute(1, 2, 0)
        return (planes - self._black) @ self._matrix.inverse().T


def _upscaled(pictures: _Pictures, settings: Settings, engine: Engine) -> Iterator[Picture]:
    (count, height, width), finder = pictures.frames.shape[:3], CutFinder()
    for number in range(count):
        finder.add(shrink(pictures[number].luma[0], CUT_THUMBNAIL_PX).cpu().numpy())
    cuts, spread = finder.cuts(), range(0, count, -(-count // _SAMPLES))
    overall = engine.estimator.estimate(sample_tiles([pictures[n].luma[0] for n in spread]))
    student = Student(engine, settings, settings.scale, overall)
    for start, stop in pairwise([*segment_starts(cuts, count, SHORTEST_SEGMENT, count), count]):
        shots = [
            range(*ends) for ends in pairwise([*(cut for cut in cuts if start <= cut < stop), stop])
        ]
        runs = [
            torch.stack([model_planes(pictures[n], student.model.needs, _GRID).half() for n in run])
            for run in student.runs(shots, height * width)
        ]
        study = student.study(runs, range(start, stop), Stopwatch())
        router = PlaneRouter(study.model, _GRID, Box.whole(height, width).slices, engine.device)
        for shot in shots:
            given = (router.model_input(pictures[number]) for number in shot)
            made = upscale_shot(study.model, given, range(len(shot)), study.degradation)
            for number, planes in zip(shot, made, strict=True):
                yield router.assemble(pictures[number], planes)
