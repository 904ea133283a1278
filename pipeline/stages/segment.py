"""The second stage: estimate, self-train, upscale and encode one segment."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from io import BufferedIOBase
from itertools import islice
from statistics import fmean
from typing import Any

import av
import torch
from torch import Tensor

from pipeline.background import running_ahead
from pipeline.engine import Engine
from pipeline.errors import UsageError
from pipeline.job import Plan
from pipeline.media.encode import write_segment
from pipeline.media.picture import to_colours, to_frame
from pipeline.media.pictures import PictureMaker, frames_needed
from pipeline.media.seeking import read_frames
from pipeline.records import SEGMENT_STAGES, FrameRow, SegmentReceipt, SegmentRow, Still
from pipeline.report.concerns import COMBING
from pipeline.stages.scan import load_manifest
from pipeline.stages.snapshot import snapshot
from pipeline.stages.study import study
from pipeline.stopwatch import Stopwatch
from vsr import metrics
from vsr.colour import Picture, PlaneRouter
from vsr.degradation.kernels import kernel_axes
from vsr.degradation.model import downscale_whole
from vsr.streaming import upscale_shot

_MOST_AHEAD, _AHEAD_PX = 8, 40_000_000
_JUDGED_EVERY = 25


def upscale_segment(
    plan: Plan, index: int, engine: Engine, on_frame: Callable[[], None] = lambda: None
) -> None:
    """Store the segment's video, and then its receipt."""
    job, (video_key, receipt_key) = plan.job, plan.segment_keys(index)
    if engine.version != plan.engine:
        raise UsageError(f"the workers run different engines: {plan.engine} and {engine.version}")
    with job.dest.writing(video_key) as file, job.open_source() as reader:
        work = _SegmentWork(plan, index, engine, reader)
        work.render(file, on_frame)
    job.dest.write(receipt_key, work.receipt().model_dump_json().encode())


class _SegmentWork:
    def __init__(self, plan: Plan, index: int, engine: Engine, reader: BufferedIOBase) -> None:
        self._started, self._watch = time.perf_counter(), Stopwatch()
        self._job, self._index, self._engine, self._reader = plan.job, index, engine, reader
        self._manifest = load_manifest(plan)
        self._pictures, self._active = self._manifest.segments[index], self._manifest.active[index]
        self._study = study(plan, index, engine, self._read, self._watch)
        self._model, self._degradation = self._study.model, self._study.degradation
        damaged = list(filter(self._manifest.is_damaged, self._pictures))
        self._pictured = damaged[0] if damaged else self._pictures[len(self._pictures) // 2]
        self._combing_to_picture = COMBING
        self._scores: dict[int, dict[str, float | None]] = {}

    def _read(self, pictures: Sequence[int]) -> Iterator[Picture]:
        manifest, engine = self._manifest, self._engine
        needed = frames_needed(manifest.schedule, pictures, len(manifest.index.checksums))
        frames = enumerate(read_frames(self._reader, manifest.index, needed), needed.start)
        maker = PictureMaker(manifest.picture, engine.deinterlacer, engine.device)
        return self._watch.timed("decode", maker.stream(manifest.schedule, pictures, frames))

    def render(self, file: BufferedIOBase, on_frame: Callable[[], None]) -> None:
        """Decoding, the network and encoding each have a thread."""
        manifest, needs, watch = self._manifest, self._model.needs, self._watch
        before, after = needs.past + needs.lead_in, max(needs.future, needs.lead_out)
        context = manifest.with_context(self._pictures, before, after)
        grid, active = manifest.picture.chroma_grid, self._active.slices
        router = PlaneRouter(self._model, grid, active, self._engine.device)
        meter = metrics.FrameMeter(self._degradation.kernel, self._model.scale)
        cuts = {shot.start for shot in manifest.shots_within(self._pictures)}
        judged = self._pictures[len(self._pictures[:_JUDGED_EVERY]) // 2 :: _JUDGED_EVERY]
        judged = judged if self._job.settings.metric else range(0)
        ahead = min(_MOST_AHEAD, max(1, _AHEAD_PX // math.prod(manifest.framing.frame)))

        def finished(pairs: Iterator[tuple[Picture, Tensor]]) -> Iterator[av.VideoFrame]:
            for number, (source, upscaled) in enumerate(pairs, self._pictures.start):
                with watch.stage("metrics"):
                    if number in cuts:
                        meter.start_shot()
                    meter.add(source.luma[:, *active], upscaled[:1])
                whole = router.assemble(source, upscaled)
                if meter.latest_combing > self._combing_to_picture:
                    self._pictured, self._combing_to_picture = number, 2 * meter.latest_combing
                if number == self._pictured:
                    with watch.stage("metrics"):
                        form, scale = manifest.picture, self._model.scale
                        self._jpeg = snapshot(source, whole, self._active, form, scale)
                if number in judged:
                    with watch.stage("metrics"):
                        self._scores[number] = self._judge(source, whole)
                picture = manifest.framing.apply(whole, manifest.picture)
                frame = to_frame(picture, manifest.encoding.picture)
                for _ in manifest.schedule.frames_of(range(number, number + 1)):
                    yield frame
                    on_frame()

        with running_ahead(self._read(context), ahead) as decoded:
            pairs = self._upscale(watch.timed("waiting", decoded), context, router)
            with (
                running_ahead(watch.timed("upscale", pairs), ahead) as ready,
                watch.stage("encode"),
            ):
                frames = finished(watch.timed("waiting", ready))
                write_segment(file, frames, manifest.encoding, torch.get_num_threads())
        with watch.stage("metrics"):
            self._measures = meter.results()

    def _judge(self, source: Picture, output: Picture) -> dict[str, float | None]:
        """There is no truth to refer to, so the output is degraded again and held to the source."""
        from pipeline.judging import judge

        given, made = (to_colours(own, self._manifest.picture) for own in (source, output))
        again = downscale_whole(made[None], self._degradation.kernel, self._model.scale)[0]
        return judge(self._job.settings.metric, made, (again.clamp(0, 1), given))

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
                | self._scores.get(number, {})
                | {
                    "title": title,
                    "frame": frame,
                    "time_s": self._manifest.time_s(frame),
                    "damaged": self._manifest.is_damaged(number),
                    "segment": self._index,
                    "starts_shot": number in cuts and frame == schedule.firsts[number],
                }
            )
            for place, number in enumerate(self._pictures)
            for frame in schedule.frames_of(range(number, number + 1))
        ]
        means: dict[str, Any] = {name: _mean(values) for name, values in self._measures.items()}
        for metric in self._job.settings.metric:
            means[metric.name] = _mean([own[metric.name] for own in self._scores.values()])
        row = SegmentRow(
            title=title,
            segment=self._index,
            first_frame=shown.start,
            frames=len(shown),
            shots=len(self._manifest.shots_within(self._pictures)),
            model=self._job.settings.model,
            device=self._engine.device.type,
            worker=self._engine.place,
            steps=len(self._study.losses),
            fell_back=self._study.fell_back,
            losses=list(filter(math.isfinite, self._study.losses)),
            kernel=kernel.flatten().double().round(decimals=5).tolist(),
            blur_major_px=major,
            blur_minor_px=minor,
            blur_angle_deg=angle,
            noise=float(self._degradation.noise),
            compression=float(self._degradation.compression),
            total_s=time.perf_counter() - self._started,
            **means,
            **{f"{stage}_s": self._watch.seconds[stage] for stage in SEGMENT_STAGES},
        )
        still = Still(
            time_s=self._manifest.time_s(schedule.firsts[self._pictured]), jpeg=self._jpeg
        )
        return SegmentReceipt(segment=row, frames=frames, still=still)


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
