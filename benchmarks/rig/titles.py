"""Sample titles, and what a destination holds of them."""

import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from typing import Any
from zlib import crc32

import av
import numpy as np

from pipeline.datasets import read_rows
from pipeline.job import Job
from pipeline.records import Receipt
from pipeline.settings import Settings
from pipeline.storage import Entry, Store
from pipeline.title import Title
from vsr.training.drawings import drawing

_SAMPLE_RATE = 48_000


def make_title(
    shots: Sequence[int],
    seed: int,
    size: tuple[int, int] = (48, 64),
    rate: Fraction = Fraction(25),
    sound: str = "aac",
    kind: str = "mp4",
) -> bytes:
    """A pan over another drawing for each shot, with x264's own spacing of keyframes."""
    rng, (height, width), file = np.random.default_rng(seed), size, io.BytesIO()
    stills = [drawing(2 * width, rng).astype(np.uint8) for _ in range(min(len(shots), 12))]
    with av.open(file, "w", kind) as output:
        video = output.add_stream("libx264", rate, {"preset": "veryfast", "crf": "18"})
        audio = output.add_stream(sound, _SAMPLE_RATE, layout="mono" if sound == "aac" else "7.1")
        assert isinstance(video, av.VideoStream)
        assert isinstance(audio, av.AudioStream)
        video.height, video.width, samples = height, width, round(_SAMPLE_RATE / rate)
        for number, (shot, time) in enumerate(
            (n, t) for n, own in enumerate(shots) for t in range(own)
        ):
            top, left = (round(width / 2 * (1 + wave(time / 40))) for wave in (np.cos, np.sin))
            luma = stills[shot % len(stills)][top : top + height, left : left + width]
            grainy = (luma * 0.8 + rng.integers(8, size=size)).astype(np.uint8)
            hiss = rng.random((audio.channels, samples), np.float32) / 50
            noise = av.AudioFrame.from_ndarray(hiss, "fltp", audio.layout.name)
            noise.sample_rate, noise.pts = _SAMPLE_RATE, number * samples
            output.mux(video.encode(av.VideoFrame.from_ndarray(grainy, "gray")))
            output.mux(audio.encode(noise))
        output.mux([*video.encode(None), *audio.encode(None)])
    return file.getvalue()


def frame_hashes(store: Store, key: str) -> list[tuple[int | None, int]]:
    with av.open(io.BytesIO(store.read(key)), "r") as video:
        return [(frame.pts, crc32(frame.to_ndarray().data)) for frame in video.decode(video=0)]


def rows(store: Store, dataset: str) -> list[dict[str, Any]]:
    return list(read_rows(store, dataset))


def copy_receipt(source: Store, dest: Store, settings: Settings) -> None:
    """Make every title look done, with copies of the one receipt that `dest` holds."""
    model = Receipt.model_validate_json(dest.read(next(dest.list("receipts/")).key))
    assert model.review
    review = model.review

    def file(entry: Entry) -> None:
        job = Job(source, dest, Title(entry, entry.key), settings)
        own = {
            "title": replace(model.title, title=entry.key),
            "review": review.model_copy(update={"title": entry.key}),
        }
        dest.write(job.receipt_key, model.model_copy(update=own).model_dump_json().encode())

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(file, source.list()))
