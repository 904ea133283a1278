"""The first stage: one pass over a source, since headers lie, ending in a manifest."""

import time
from dataclasses import replace
from functools import lru_cache
from io import BufferedIOBase
from pathlib import PurePosixPath

import av
from av.container import InputContainer

from pipeline.digest import sha256_of
from pipeline.engine import Engine
from pipeline.errors import BadSource
from pipeline.job import Job, Plan
from pipeline.manifest import Manifest
from pipeline.media import thumbnails
from pipeline.media.cuts import CutFinder, segment_starts
from pipeline.media.encode import choose_encoding
from pipeline.media.framing import Framing
from pipeline.media.picture import Converter, PictureFormat, is_transparent, to_luma
from pipeline.media.source import Decoder, open_media
from pipeline.media.timeline import Timeline, rising_times
from pipeline.media.tracks import Suffix, choose_packaging
from pipeline.settings import LARGEST_SIDE_PX
from vsr.degradation.tiles import sample_tiles

SHORTEST_SEGMENT, LONGEST_SEGMENT = 25, 300
SMALLEST_SIDE_PX, LARGEST_FRAME_PX = 16, 8192 * 4320
_SAMPLED_FRAMES = 24
_LOST_SIDE_DATA = {
    "MASTERING_DISPLAY_METADATA": "HDR10 metadata",
    "CONTENT_LIGHT_LEVEL": "HDR10 metadata",
    "DYNAMIC_HDR_PLUS": "HDR10+ metadata",
    "DOVI_RPU_BUFFER": "Dolby Vision metadata",
    "A53_CC": "closed captions",
}


def scan(job: Job, engine: Engine, suffix: Suffix | None = None) -> Plan:
    """Plan a title, reusing the manifest of an earlier run. `suffix` fixes the container."""
    plan = Plan(job, engine.version)
    if job.dest.stat(plan.manifest_key) is None:
        if not job.title.entry.size:
            raise BadSource("the file is empty")
        with job.source.open(job.title.entry.key) as reader:
            manifest = _make_manifest(reader, job, engine, suffix)
        job.dest.write(plan.manifest_key, manifest.model_dump_json().encode())
    else:
        manifest = Manifest.model_validate_json(job.dest.read(plan.manifest_key))
    lengths = tuple(map(len, manifest.segments))
    return replace(plan, suffix=manifest.packaging.suffix, segment_frames=lengths)


@lru_cache(maxsize=4)
def load_manifest(plan: Plan) -> Manifest:
    return Manifest.model_validate_json(plan.job.dest.read(plan.manifest_key))


def _make_manifest(
    reader: BufferedIOBase, job: Job, engine: Engine, suffix: Suffix | None
) -> Manifest:
    started, settings = time.perf_counter(), job.settings
    with open_media(reader) as container:
        survey = _Survey(container)
        timeline = survey.timeline()
        framing = Framing.of(survey.picture, settings)
        if max(framing.frame) > LARGEST_SIDE_PX:
            raise BadSource(f"its output would be over {LARGEST_SIDE_PX} pixels along a side")
        picture, encoding = choose_encoding(
            survey.picture, framing, timeline.rate, settings.codec, settings.crf
        )
        source_suffix = PurePosixPath(job.title.name).suffix.lower()
        packaging = choose_packaging(container, encoding.codec, source_suffix, suffix)
    not_carried = packaging.not_carried + sorted(survey.not_carried)

    converter = Converter(picture)
    samples = [to_luma(converter.planes(frame), picture) for frame in survey.samples]
    cuts = survey.cut_finder.cuts()
    return Manifest(
        source_sha256=sha256_of(reader),
        picture=picture,
        timeline=timeline,
        damaged_packets=survey.damaged_packets,
        cuts=cuts,
        segment_starts=segment_starts(cuts, timeline.frames, SHORTEST_SEGMENT, LONGEST_SEGMENT),
        estimate=engine.estimator.estimate(sample_tiles(samples)),
        framing=framing,
        encoding=encoding,
        packaging=packaging.model_copy(update={"not_carried": not_carried}),
        scan_seconds=time.perf_counter() - started,
    )


class _Survey:
    """Decodes every frame of a source, and keeps a little of each."""

    def __init__(self, container: InputContainer) -> None:
        decoder = Decoder(container)
        self._stream = decoder.stream
        if self._stream.width and self._stream.height:
            _check_size(self._stream.width, self._stream.height)
        self.cut_finder = CutFinder()
        self.samples: list[av.VideoFrame] = []
        self.not_carried: set[str] = set()
        self._stamps: list[int | None] = []
        self._keyframes: list[int] = []
        self._checksums: list[int] = []
        self._thumbnails = bytearray()
        self._thumbnailer, self._sample_spacing = thumbnails.Thumbnailer(), 1

        largest, transparent = None, False
        for index, frame in enumerate(decoder.frames()):
            if largest is None or frame.width * frame.height > largest.width * largest.height:
                _check_size(frame.width, frame.height)
                largest = PictureFormat.of(frame, self._stream)
            transparent = transparent or is_transparent(frame)
            self._note(index, frame)
        if largest is None:
            raise BadSource("none of its video can be decoded")
        self.picture = largest.model_copy(update={"alpha": transparent})
        self.damaged_packets = decoder.damaged_packets

    def _note(self, index: int, frame: av.VideoFrame) -> None:
        thumbnail = self._thumbnailer(frame)
        self.cut_finder.add(thumbnail)
        self._checksums.append(thumbnails.checksum(thumbnail))
        self._thumbnails += thumbnails.for_storage(thumbnail)
        self._stamps.append(frame.pts)
        self._last_duration = frame.duration
        if frame.key_frame:
            self._keyframes.append(index)
        # The length is not known ahead, so the samples thin out as it grows.
        if index % self._sample_spacing == 0:
            self.samples.append(frame)
            kinds = (kind.name for kind in frame.side_data.keys())  # noqa: SIM118
            self.not_carried.update(filter(None, map(_LOST_SIDE_DATA.get, kinds)))
            if frame.interlaced_frame:
                self.not_carried.add("interlacing (the fields are upscaled woven together)")
            if len(self.samples) == _SAMPLED_FRAMES:
                self.samples, self._sample_spacing = self.samples[::2], self._sample_spacing * 2

    def timeline(self) -> Timeline:
        time_base = self._stream.time_base
        assert time_base is not None
        usual_step = max(1, round(1 / ((self._stream.guessed_rate or 25) * time_base)))
        return Timeline(
            time_base=time_base,
            times=rising_times(self._stamps, self._last_duration, usual_step),
            keyframes=self._keyframes,
            checksums=self._checksums,
            thumbnails=bytes(self._thumbnails),
        )


def _check_size(width: int, height: int) -> None:
    if min(width, height) < SMALLEST_SIDE_PX or width * height > LARGEST_FRAME_PX:
        raise BadSource(f"its frames are {width}×{height}; upreel takes 16×16 to 8192×4320")
