"""Estimating work from short trials, at places spread evenly over all the pixels to be done."""

import math
import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from pipeline.engine import load_engine
from pipeline.errors import BadOutput, BadSource
from pipeline.job import Job
from pipeline.media.cuts import CUT_THUMBNAIL_PX, SHORTEST_SEGMENT, CutFinder
from pipeline.media.excerpt import Excerpt, cut_sample
from pipeline.media.geometry import Box
from pipeline.media.probe import Probe
from pipeline.media.reel import Reel, open_reel
from pipeline.settings import Device, Settings
from pipeline.trial import Trial, try_out
from vsr.runtime import using_threads

_TRIALS, _TRIAL_FRAMES, _WINDOW = 12, 16, (272, 480)
_TRIED_STEPS, _WATCHED_FRAMES, _WATCHED_PX = 24, 150, 150_000_000
_LONGEST_GOP, _USUAL_SHOT = 250, 120


@dataclass(frozen=True)
class Cost:
    seconds: float
    """Of one core, or of a GPU."""
    size: float
    pieces: float
    """Into how many parts the work falls, for workers to share."""


@dataclass(frozen=True)
class _Rates:
    """For each pixel of each frame of a source."""

    seconds: float
    key_size: float
    other_size: float
    cuts: int
    watched: int
    """The frames in which `cuts` were counted."""


def estimate_costs(
    titles: Sequence[tuple[Job, Probe]], device: Device, on_trial: Callable[[], None]
) -> list[Cost]:
    """Their sum is estimated well; a title that was not tried only gets its share of it."""
    clock = time.perf_counter if load_engine(device).device.type == "cuda" else time.process_time
    with using_threads(1), TemporaryDirectory(prefix="upreel-") as scratch:
        bench = _Bench(Path(scratch, "excerpt.mkv"), device, clock)
        rates = bench.sample(titles, on_trial)
    if not rates:
        raise BadSource("no title could be tried")
    shot = (sum(own.watched for own in rates) + _USUAL_SHOT) / (sum(own.cuts for own in rates) + 1)
    seconds, key_size, other_size = (
        fmean(getattr(own, name) for own in rates) for name in ("seconds", "key_size", "other_size")
    )
    usual_study_s, costs = fmean(bench.studies_s.values()), []
    for job, header in titles:
        shots = 1 + max(0, header.frames - 2 * SHORTEST_SEGMENT) / shot
        keyframes = max(shots, header.frames / _LONGEST_GOP)
        size = header.pixels * (keyframes * key_size + (header.frames - keyframes) * other_size)
        work_s = header.pixels * header.frames * seconds + bench.fixed_s
        study_s = bench.studies_s.get(job.settings, usual_study_s)
        costs.append(Cost(work_s + shots * study_s, size + header.sound_bytes, keyframes))
    return costs


class _Bench:
    def __init__(self, path: Path, device: Device, clock: Callable[[], float]) -> None:
        self._path, self._device, self._clock = path, device, clock
        self.studies_s: dict[Settings, float] = {}
        self._fixed_s: list[float] = []

    @property
    def fixed_s(self) -> float:
        """What a title costs however short it is."""
        return min(self._fixed_s)

    def sample(
        self, titles: Sequence[tuple[Job, Probe]], on_trial: Callable[[], None]
    ) -> list[_Rates]:
        # Titles that are alike lie together, so that each kind gets its share of the trials.
        ordered = sorted(titles, key=lambda own: (own[0].settings.key, own[1].pixels))
        ends = [0, *accumulate(header.pixels * header.frames for _, header in ordered)]
        trial_px = _TRIAL_FRAMES * math.prod(_WINDOW)
        count, rng, rates = (
            min(_TRIALS, max(2, ends[-1] // (4 * trial_px))),
            np.random.default_rng(0),
            [],
        )
        for number in range(count):
            place = ends[-1] * (number + 0.5) / count
            index = bisect_right(ends, place) - 1
            share = (place - ends[index]) / (ends[index + 1] - ends[index])
            with suppress(BadSource, BadOutput):
                rates.append(self._rates(*ordered[index], share, rng))
            on_trial()
        return rates

    def _rates(self, job: Job, header: Probe, share: float, rng: np.random.Generator) -> _Rates:
        latest_s = header.duration_s * max(0, 1 - 2 * _TRIAL_FRAMES / header.frames)
        with job.open_source() as reader, open_reel(reader, job.settings, share * latest_s) as reel:
            window = _window(reel.shape.held, rng)
            excerpt = cut_sample(reel, job.settings, _TRIAL_FRAMES, window, self._path)
            cuts, watched = _count_cuts(reel, min(_WATCHED_FRAMES, _WATCHED_PX // header.pixels))
        if job.settings not in self.studies_s:
            self.studies_s[job.settings] = self._study_s(excerpt)
        started = self._clock()
        trial = try_out(excerpt, self._device, steps=0, kernel=_quick_kernel(job.settings))
        row, estimate_s = trial.receipt.title, sum(own.estimate_s for own in trial.receipt.segments)
        self._fixed_s.append(row.scan_s or 0)
        seconds = self._clock() - started - (row.scan_s or 0) - estimate_s
        pixels, fields = math.prod(window.size), (row.frames or 1) / excerpt.frames
        # A source is decoded to scan it, to study it and to upscale it.
        decode_s = 2.5 * excerpt.decode_s / max(1, excerpt.frames - 1) / header.pixels
        scale = header.framing.scale
        area = math.prod(header.framing.fitted.size) / (header.pixels * scale**2)
        key_size, other_size = (size * area / pixels for size in _packet_sizes(trial))
        return _Rates(
            seconds / (pixels * excerpt.frames) + decode_s,
            key_size,
            other_size * fields,
            cuts,
            watched,
        )

    def _study_s(self, excerpt: Excerpt) -> float:
        """This first trial under any settings also warms them up."""
        steps = excerpt.settings.recipe.steps
        tried = min(steps, _TRIED_STEPS * (1 + (excerpt.settings.kind == "engine")))
        row = try_out(excerpt, self._device, steps=tried).receipt.segments[0]
        return row.estimate_s + row.train_s * steps / max(1, tried)


def _count_cuts(reel: Reel, frames: int) -> tuple[int, int]:
    """With the number of frames that there were."""
    finder, reformatter, watched = CutFinder(), VideoReformatter(), 0
    for _, frame in islice(reel.frames, frames):
        small = reformatter.reformat(
            frame, CUT_THUMBNAIL_PX, CUT_THUMBNAIL_PX, "gray", interpolation="AREA", threads=1
        )
        finder.add(small.to_ndarray())
        watched += 1
    return (len(finder.cuts()) - 1 if watched else 0), watched


def _quick_kernel(settings: Settings) -> object:
    return "learned" if settings.blur == "kernelgan" else settings.kernel


def _window(frame: Box, rng: np.random.Generator) -> Box:
    frame = frame.on_grid(16)
    height, width = (
        min(most, side // 4 * 4) for most, side in zip(_WINDOW, frame.size, strict=True)
    )
    top, left = (
        16 * int(rng.integers((side - own) // 16 + 1))
        for side, own in zip(frame.size, (height, width), strict=True)
    )
    return Box(
        frame.top + top, frame.left + left, frame.top + top + height, frame.left + left + width
    )


def _packet_sizes(trial: Trial) -> tuple[float, float]:
    """Of its first frame, and on average of the others."""
    with av.open(f"file:{trial.output}") as container:
        first, *others = (packet.size for packet in container.demux(video=0) if packet.size)
    trial.output.unlink()
    return first, fmean(others or [first])
