"""Making a clip's ground truth, and its degraded copies."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch

from pipeline.errors import BadSource
from pipeline.media.decoder import Decoder
from pipeline.media.encode import Encoding, write_segment
from pipeline.media.picture import Converter, PictureFormat, to_frame, to_picture
from pipeline.media.source import open_media
from pipeline.settings import Track
from pipeline.storage import Store
from vsr.colour import Picture
from vsr.degradation.kernels import RESAMPLERS
from vsr.degradation.model import Degradation, Estimate, downscale_whole

_CPU, _RATE = torch.device("cpu"), Fraction(25)
_SMALLEST_INPUT_PX, _CODEC_CRF, _NOISE = 16, 26, 5.0


def read_pictures(store: Store, key: str) -> Iterator[tuple[Picture, PictureFormat]]:
    """Every frame, as 4:2:0 of at most 10 bits."""
    with store.open(key) as reader, open_media(reader) as container:
        decoder, converter = Decoder(container), None
        for frame in decoder.frames():
            if converter is None:
                form = PictureFormat.of(frame, decoder.stream)
                form = form.model_copy(update={"chroma": "420", "bits": min(10, form.bits)})
                converter = Converter(form)
            yield to_picture(converter.planes(frame), form, _CPU), form


def write_truth(store: Store, key: str, path: Path, scale: int, frames: int) -> None:
    """The first frames, cropped so that they divide by `scale` in every plane."""

    def cropped() -> Iterator[tuple[Picture, PictureFormat]]:
        for picture, form in islice(read_pictures(store, key), frames):
            height, width = (side // (2 * scale) * 2 * scale for side in picture.luma.shape[1:])
            if min(height, width) < _SMALLEST_INPUT_PX * scale:
                raise BadSource(f"too small to reduce by {scale}")
            yield picture, form.model_copy(update={"height": height, "width": width})

    _write(path, cropped(), crf=None)


def write_degraded(
    truth: Iterable[tuple[Picture, PictureFormat]],
    path: Path,
    track: Track,
    scale: int,
    rng: np.random.Generator,
) -> None:
    kernel = Degradation.of([_blur(track, rng)], scale, _CPU).kernel

    def reduce(planes: torch.Tensor) -> torch.Tensor:
        small = downscale_whole(planes[None], kernel, scale)[0]
        noise = rng.standard_normal(small.shape, np.float32) * _NOISE * (track == "noisy")
        return small + torch.from_numpy(noise)

    def degraded() -> Iterator[tuple[Picture, PictureFormat]]:
        for picture, form in truth:
            assert picture.chroma is not None
            size = {"height": form.height // scale, "width": form.width // scale}
            small = Picture(reduce(picture.luma), reduce(picture.chroma), None)
            yield small, form.model_copy(update=size)

    _write(path, degraded(), _CODEC_CRF if track == "codec" else None)


def _blur(track: Track, rng: np.random.Generator) -> Estimate:
    """Gaussians are given by their σ in input pixels, of which the resampler makes 0.35."""
    resampler = "bicubic" if track == "bicubic" else "gaussian"
    sigmas = rng.uniform(0.6, 1.2, 2) if track == "blind" else np.full(2, 0.5)
    first, second = (sigmas**2 - 0.35**2) * (track != "bicubic")
    angle = rng.uniform(0, math.pi)
    cos, sin = math.cos(angle), math.sin(angle)
    xx, yy = first * cos**2 + second * sin**2, first * sin**2 + second * cos**2
    blend = tuple(float(name == resampler) for name in RESAMPLERS)
    return Estimate((xx, (first - second) * cos * sin, yy), blend, 0, 0)


def _write(path: Path, pictures: Iterator[tuple[Picture, PictureFormat]], crf: int | None) -> None:
    if (first := next(pictures, None)) is None:
        raise BadSource("none of its video can be decoded")
    form = first[1]
    encoding = Encoding(
        codec="ffv1" if crf is None else "x264", crf=crf, picture=form, rate=_RATE, reorder_delay=2
    )
    frames = (to_frame(picture, form) for picture, _ in chain([first], pictures))
    with path.open("wb") as file:
        write_segment(file, frames, encoding, threads=1)
