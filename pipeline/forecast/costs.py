"""Estimating work from short trials, at places spread evenly over all the pixels to be done."""

import math
import time
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import av
import numpy as np
import torch
from av.video.reformatter import VideoReformatter

from pipeline.engine import load_engine
from pipeline.errors import BadOutput, BadSource
from pipeline.job import Job
from pipeline.media.cuts import CUT_THUMBNAIL_PX, SHORTEST_SEGMENT, CutFinder
from pipeline.media.excerpt import cut_sample
from pipeline.media.geometry import Box
from pipeline.media.probe import Probe
from pipeline.media.reel import Reel, open_reel
from pipeline.settings import Device, Settings
from pipeline.trial import Trial, try_out
from vsr.runtime import thread_pool, using_threads

_TRIALS, _TRIAL_FRAMES, _WINDOW = 12, 16, (272, 480)
_TRIED_STEPS, _WATCHED_FRAMES, _WATCHED_PX = 24, 150, 100_000_000
_MOST_LANES = 4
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
    scan_s: float
    study_s: float
    """These two are not by pixel."""


@dataclass(frozen=True, eq=False)
class _Sample:
    job: Job
    header: Probe
    share: float
    """Of the way through the title."""
    number: int


def estimate_costs(titles: Sequence[tuple[Job, Probe]], device: Device) -> list[Cost]:
    """Their sum is estimated well; a title that was not tried only gets its share of it."""
    samples, is_cpu = _samples(titles), load_engine(device).device.type == "cpu"
    # The first sample under each of the settings also times their training.
    firsts = {own.job.settings: own for own in reversed(samples)}.values()
    lanes = min(_MOST_LANES, torch.get_num_threads()) if is_cpu else 1

    def attempt(sample: _Sample) -> tuple[_Rates | None, float]:
        started, rates = time.perf_counter(), None
        with suppress(BadSource, BadOutput):
            rates = _try(sample, Path(scratch, f"{sample.number}.mkv"), device, sample in firsts)
        return rates, time.perf_counter() - started

    with (
        using_threads(1),
        TemporaryDirectory(prefix="upreel-") as scratch,
        thread_pool(lanes, 1) as pool,
    ):
        started = time.process_time()
        attempts = list(pool.map(attempt, samples))
        # A trial's threads use other cores while those are free, which in a run they are not.
        load = (time.process_time() - started) / sum(own for _, own in attempts) if is_cpu else 1
    tried = {sample: own for sample, (own, _) in zip(samples, attempts, strict=True) if own}
    if not tried:
        raise BadSource("no title could be tried")
    studies_s = {sample.job.settings: own.study_s for sample, own in tried.items() if own.study_s}
    return _costs(titles, list(tried.values()), studies_s, load)


def _costs(
    titles: Sequence[tuple[Job, Probe]],
    rates: list[_Rates],
    studies_s: dict[Settings, float],
    load: float,
) -> list[Cost]:
    shot = (sum(own.watched for own in rates) + _USUAL_SHOT) / (sum(own.cuts for own in rates) + 1)
    seconds, key_size, other_size = (
        fmean(getattr(own, name) for own in rates) for name in ("seconds", "key_size", "other_size")
    )
    fixed_s, usual_study_s = min(own.scan_s for own in rates), fmean(studies_s.values() or [0])
    costs = []
    for job, header in titles:
        shots = 1 + max(0, header.frames - 2 * SHORTEST_SEGMENT) / shot
        keyframes = max(shots, header.frames / _LONGEST_GOP)
        size = header.pixels * (keyframes * key_size + (header.frames - keyframes) * other_size)
        work_s = header.pixels * header.frames * seconds + shots * studies_s.get(
            job.settings, usual_study_s
        )
        costs.append(Cost((work_s + fixed_s) * load, size + header.sound_bytes, keyframes))
    return costs


def _samples(titles: Sequence[tuple[Job, Probe]]) -> list[_Sample]:
    # Titles that are alike lie together, so that each kind gets its share of the trials.
    ordered = sorted(titles, key=lambda own: (own[0].settings.key, own[1].pixels))
    ends = [0, *accumulate(header.pixels * header.frames for _, header in ordered)]
    count = min(_TRIALS, max(2, ends[-1] // (4 * _TRIAL_FRAMES * math.prod(_WINDOW))))
    samples = []
    for number in range(count):
        place = ends[-1] * (number + 0.5) / count
        index = bisect_right(ends, place) - 1
        share = (place - ends[index]) / (ends[index + 1] - ends[index])
        samples.append(_Sample(*ordered[index], share, number))
    return samples


def _try(sample: _Sample, path: Path, device: Device, studies: bool) -> _Rates:
    header, settings = sample.header, sample.job.settings
    at_s = sample.share * header.duration_s * max(0, 1 - 2 * _TRIAL_FRAMES / header.frames)
    with sample.job.open_source() as reader, open_reel(reader, settings, at_s) as reel:
        window = _window(reel.shape.held, np.random.default_rng(sample.number))
        excerpt = cut_sample(reel, settings, _TRIAL_FRAMES, window, path)
        cuts, watched = _count_cuts(reel, min(_WATCHED_FRAMES, _WATCHED_PX // header.pixels))
    steps = settings.recipe.steps
    taken = studies * min(steps, _TRIED_STEPS * (1 + (settings.kind == "engine")))
    kernel = "learned" if settings.blur == "kernelgan" and not studies else settings.kernel
    trial = try_out(excerpt, device, steps=taken, kernel=kernel)
    row, (segment,) = trial.receipt.title, trial.receipt.segments
    seconds = (
        segment.total_s
        - segment.estimate_s
        - segment.train_s
        + (row.join_s or 0)
        + (row.verify_s or 0)
    )
    pixels, fields = math.prod(window.size), (row.frames or 1) / excerpt.frames
    # A source is decoded to scan it, to study it and to upscale it.
    decode_s = 2.5 * excerpt.decode_s / max(1, excerpt.frames - 1) / header.pixels
    area = math.prod(header.framing.fitted.size) / (header.pixels * header.framing.scale**2)
    key_size, other_size = (size * area / pixels for size in _packet_sizes(trial))
    return _Rates(
        seconds / (pixels * excerpt.frames) + decode_s,
        key_size,
        other_size * fields,
        cuts,
        watched,
        row.scan_s or 0,
        studies * (segment.estimate_s + segment.train_s * steps / max(1, taken)),
    )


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
