"""The second stage: estimate, self-train, upscale and encode one segment."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from io import BufferedIOBase
from itertools import chain, islice
from pathlib import Path
from statistics import fmean
from typing import Any

import av
import numpy as np
import torch
from torch import Tensor

from pipeline.background import running_ahead
from pipeline.engine import Engine
from pipeline.job import Plan
from pipeline.media.encode import write_segment
from pipeline.media.picture import to_frame
from pipeline.media.pictures import PictureMaker, frames_needed
from pipeline.media.roundtrip import compress
from pipeline.media.seeking import read_frames
from pipeline.records import FrameRow, SegmentReceipt, SegmentRow
from pipeline.stages.scan import load_manifest
from pipeline.stopwatch import Stopwatch
from vsr import metrics
from vsr.colour import Picture, PlaneRouter
from vsr.degradation.estimator import pull_toward
from vsr.degradation.kernels import kernel_axes
from vsr.degradation.model import Degradation
from vsr.degradation.tiles import BLOCK_PX, sample_tiles
from vsr.models.base import Trainable
from vsr.streaming import upscale_shot
from vsr.training.self_training import RUN_FRAMES, self_train

_STUDIED_RUNS = 4
_MOST_AHEAD, _AHEAD_PX = 8, 40_000_000


def upscale_segment(
    plan: Plan, index: int, engine: Engine, on_frame: Callable[[], None] = lambda: None
) -> None:
    """Store the segment's video, and then its receipt."""
    job, work = plan.job, _SegmentWork(plan, index, engine)
    with job.source.open(job.title.entry.key) as reader:
        work.study(reader)
        with job.dest.writing(plan.segment_key(index)) as path:
            work.render(reader, path, on_frame)
    job.dest.write(plan.segment_receipt_key(index), work.receipt().model_dump_json().encode())


class _SegmentWork:
    def __init__(self, plan: Plan, index: int, engine: Engine) -> None:
        self._started, self._watch = time.perf_counter(), Stopwatch()
        self._job, self._index, self._engine = plan.job, index, engine
        self._manifest = load_manifest(plan)
        self._pictures, self._active = self._manifest.segments[index], self._manifest.active[index]
        self._stretch = self._manifest.stretch(index)
        self._model = engine.model(plan.job.settings, self._manifest.framing.scale)
        self._losses: list[float] = []
        self._fell_back = False

    def study(self, reader: BufferedIOBase) -> None:
        """Estimate the degradation, and adapt the model, from a few runs of frames.

        The parts of a long shot all study the same runs, so that no step shows between them.
        """
        settings, device = self._job.settings, self._engine.device
        scale = self._manifest.framing.scale
        runs = self._sample_runs(reader)
        with self._watch.stage("estimate"):
            tiles = sample_tiles([frame for run in runs for frame in run[::4]])
            own = self._engine.estimator.estimate(tiles)
            estimate = pull_toward(own, self._manifest.estimate)
            self._degradation = Degradation.of([estimate], scale, device)
        if isinstance(self._model, Trainable) and (steps := settings.recipe.steps):
            with self._watch.stage("train"):
                rng = np.random.default_rng([settings.seed, self._stretch.start])
                adapted = self_train(self._model, runs, estimate, steps, compress, rng)
            self._model, self._losses = adapted.model, adapted.losses
            self._fell_back = adapted.diverged
        self._model = self._engine.complete(self._model, settings, scale)

    def _sample_runs(self, reader: BufferedIOBase) -> list[Tensor]:
        """Luma (T, H, W) from places spread over the stretch; no run spans a cut."""
        length = RUN_FRAMES
        pieces = [
            shot[start : start + length]
            for shot in self._manifest.shots_within(self._stretch)
            for start in range(0, max(1, len(shot) - length + 1), length)
        ]
        places = (np.arange(_STUDIED_RUNS) + 0.5) / _STUDIED_RUNS * len(pieces)
        runs = [pieces[place] for place in np.unique(places.astype(int))]
        box = self._active.on_grid(BLOCK_PX)
        if self._stretch == self._pictures:
            pictures = self._read(reader, [number for run in runs for number in run])
        else:
            pictures = chain.from_iterable(self._read(reader, run) for run in runs)
        luma = (picture.luma[0, *box.slices].half() for picture in pictures)
        return [torch.stack(list(islice(luma, len(run)))) for run in runs]

    def _read(self, reader: BufferedIOBase, pictures: Sequence[int]) -> Iterator[Picture]:
        manifest, engine = self._manifest, self._engine
        needed = frames_needed(manifest.schedule, pictures, len(manifest.index.checksums))
        frames = enumerate(read_frames(reader, manifest.index, needed), needed.start)
        maker = PictureMaker(manifest.picture, engine.deinterlacer, engine.device)
        return self._watch.timed("decode", maker.stream(manifest.schedule, pictures, frames))

    def render(self, reader: BufferedIOBase, path: Path, on_frame: Callable[[], None]) -> None:
        """Decoding, the network and encoding each have a thread."""
        manifest, needs, watch = self._manifest, self._model.needs, self._watch
        context = manifest.with_context(self._pictures, needs.past + needs.lead_in, needs.future)
        grid, active = manifest.picture.chroma_grid, self._active.slices
        router = PlaneRouter(self._model, grid, active, self._engine.device)
        meter = metrics.FrameMeter(self._degradation.kernel, self._model.scale)
        cuts = {shot.start for shot in manifest.shots_within(self._pictures)}
        ahead = min(_MOST_AHEAD, max(1, _AHEAD_PX // math.prod(manifest.framing.frame)))

        def finished(pairs: Iterator[tuple[Picture, Tensor]]) -> Iterator[av.VideoFrame]:
            for number, (source, upscaled) in enumerate(pairs, self._pictures.start):
                with watch.stage("metrics"):
                    if number in cuts:
                        meter.start_shot()
                    meter.add(source.luma[:, *active], upscaled[:1])
                whole = router.assemble(source, upscaled)
                picture = manifest.framing.apply(whole, manifest.picture)
                frame = to_frame(picture, manifest.encoding.picture)
                for _ in manifest.schedule.frames_of(range(number, number + 1)):
                    yield frame
                    on_frame()

        with running_ahead(self._read(reader, context), ahead) as decoded:
            pairs = self._upscale(watch.timed("waiting", decoded), context, router)
            with (
                running_ahead(watch.timed("upscale", pairs), ahead) as ready,
                watch.stage("encode"),
            ):
                frames = finished(watch.timed("waiting", ready))
                write_segment(path, frames, manifest.encoding, torch.get_num_threads())
        with watch.stage("metrics"):
            self._measures = meter.results()

    def _upscale(
        self, decoded: Iterator[Picture], context: range, router: PlaneRouter
    ) -> Iterator[tuple[Picture, Tensor]]:
        """Each picture of the segment, and what the model made of it. State ends at each cut."""
        sources: deque[Picture] = deque()
        own = self._pictures

        def model_inputs(shot: range) -> Iterator[Tensor]:
            for number, picture in enumerate(islice(decoded, len(shot)), shot.start):
                if number in own:
                    sources.append(picture)
                yield router.model_input(picture)

        for shot in self._manifest.shots_within(context):
            start, stop = max(shot.start, own.start), min(shot.stop, own.stop)
            wanted = range(start - shot.start, stop - shot.start)
            for upscaled in upscale_shot(
                self._model, model_inputs(shot), wanted, self._degradation
            ):
                yield sources.popleft(), upscaled

    def receipt(self) -> SegmentReceipt:
        title, schedule = self._job.title.name, self._manifest.schedule
        shown = schedule.frames_of(self._pictures)
        kernel, cuts = self._degradation.kernel[0], set(self._manifest.cuts)
        major, minor, angle = kernel_axes(kernel)
        frames = [
            FrameRow.model_validate(
                {name: values[place] for name, values in self._measures.items()}
                | {
                    "title": title,
                    "frame": frame,
                    "time_s": float(
                        schedule.times[frame] * schedule.time_base - self._manifest.start_s
                    ),
                    "segment": self._index,
                    "starts_shot": number in cuts and frame == schedule.firsts[number],
                }
            )
            for place, number in enumerate(self._pictures)
            for frame in schedule.frames_of(range(number, number + 1))
        ]
        stages = ("decode", "estimate", "train", "upscale", "metrics", "encode")
        means: dict[str, Any] = {name: _mean(values) for name, values in self._measures.items()}
        row = SegmentRow(
            title=title,
            segment=self._index,
            first_frame=shown.start,
            frames=len(shown),
            shots=len(self._manifest.shots_within(self._pictures)),
            model=self._job.settings.model,
            device=self._engine.device.type,
            steps=len(self._losses),
            fell_back=self._fell_back,
            losses=list(filter(math.isfinite, self._losses)),
            kernel=kernel.flatten().double().round(decimals=5).tolist(),
            blur_major_px=major,
            blur_minor_px=minor,
            blur_angle_deg=angle,
            noise=float(self._degradation.noise),
            compression=float(self._degradation.compression),
            total_s=time.perf_counter() - self._started,
            **means,
            **{f"{stage}_s": self._watch.seconds[stage] for stage in stages},
        )
        return SegmentReceipt(segment=row, frames=frames)


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
