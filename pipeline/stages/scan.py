"""The first stage: one pass over a source, since headers lie, ending in a manifest."""

import math
import time
from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from io import BufferedIOBase

import numpy as np

from pipeline.digest import HashingReader
from pipeline.engine import Engine
from pipeline.errors import BadSource, ObjectChanged
from pipeline.job import Job, Plan
from pipeline.manifest import Manifest
from pipeline.media.captions import CARRYING_CODECS, retime_captions
from pipeline.media.cuts import SHORTEST_SEGMENT, picture_cuts, segment_starts, stretches
from pipeline.media.encode import Encoding
from pipeline.media.header import late_streams
from pipeline.media.packaging import Packaging, candidates, choose_packaging, is_unread
from pipeline.media.picture import PictureFormat
from pipeline.media.pictures import PictureMaker
from pipeline.media.schedule import Make, Schedule, make_schedule
from pipeline.media.source import open_media
from pipeline.media.survey import Survey
from vsr.degradation.model import Estimate
from vsr.degradation.tiles import BLOCK_PX, sample_tiles

LONGEST_SEGMENT = 300
_DEEP_PROBING = {"probesize": str(512 << 20), "analyzeduration": str(3600 * 10**6)}
_MXF_RATES = (24, 25, 30, 48, 50, 60)


def scan(job: Job, engine: Engine) -> Plan:
    """Plan a title, reusing the manifest of an earlier run."""
    if not job.title.entry.size:
        raise BadSource("the file is empty")
    plan, manifest = Plan(job, engine.version), None
    with suppress(ObjectChanged):
        manifest = Manifest.model_validate_json(job.dest.read(plan.manifest_key))
    if manifest is None or manifest.source_key != job.source_key:
        with job.open_source() as source:
            reader = HashingReader(source)
            if manifest and manifest.source_sha256 == reader.sha256():
                manifest = manifest.model_copy(update={"source_key": job.source_key})
            else:
                manifest = _make_manifest(reader, job, engine)
        job.dest.write(plan.manifest_key, manifest.model_dump_json().encode())
    lengths = tuple(len(manifest.schedule.frames_of(segment)) for segment in manifest.segments)
    suffix = manifest.packaging.suffix
    return replace(plan, content=manifest.content, suffix=suffix, segment_frames=lengths)


@lru_cache(maxsize=2)
def load_manifest(plan: Plan) -> Manifest:
    manifest = Manifest.model_validate_json(plan.job.dest.read(plan.manifest_key))
    if manifest.content != plan.content:
        raise ObjectChanged("another run has scanned this title anew")
    return manifest


def _make_manifest(reader: HashingReader, job: Job, engine: Engine) -> Manifest:
    started, settings = time.perf_counter(), job.settings
    with open_media(reader) as container:
        unread = {stream.index for stream in container.streams if is_unread(stream)}
        survey = Survey(reader, container, settings)
        clock = survey.clock()
        damaged_packets, late = survey.damaged_packets(clock), late_streams(container)
        late |= unread & survey.sent.keys()
    frame_cuts = survey.frame_cuts()
    schedule = make_schedule(clock, *survey.cadence_finder.phases(frame_cuts, settings.fields))
    framing, picture, encoding = survey.shape.output(schedule.rate)

    lost, captions = set(survey.not_carried), retime_captions(survey.captions, clock, schedule)
    if captions and encoding.codec not in CARRYING_CODECS:
        lost, captions = lost | {"closed captions"}, {}
    if settings.container == "mxf":
        _check_mxf_rate(schedule)
        lost |= {"rotation"} if picture.display_matrix else set()
        lost |= {"sound before or after the picture"} if survey.sound.outlasts(clock) else set()
    packaging = _choose_packaging(reader, job, encoding, set(survey.sent), late)
    not_carried = packaging.not_carried + sorted(lost)

    thumbnails = survey.thumbnails(schedule)
    cuts = picture_cuts(frame_cuts, schedule.sources, thumbnails)
    starts = segment_starts(cuts, len(thumbnails), SHORTEST_SEGMENT, LONGEST_SEGMENT)
    sources, parents = schedule.sources, stretches(starts, cuts, len(thumbnails))
    active = {
        stretch: survey.active(range(sources[stretch[0]], sources[stretch[-1]] + 1))
        for stretch in set(parents)
    }
    return Manifest(
        source_key=job.source_key,
        source_sha256=reader.sha256(),
        picture=picture,
        index=survey.index,
        splices=clock.splices,
        damaged_packets=damaged_packets,
        first_damaged=survey.first_damaged,
        schedule=schedule,
        thumbnails=thumbnails.tobytes(),
        captions=captions,
        cuts=cuts,
        segment_starts=starts,
        active=[active[stretch] for stretch in parents],
        estimate=_title_estimate(survey, schedule, picture, engine),
        framing=framing,
        encoding=encoding,
        packaging=packaging.model_copy(
            update={
                "sent": survey.sent,
                "run_ins": survey.sound.run_ins,
                "not_carried": not_carried,
            }
        ),
        scan_seconds=time.perf_counter() - started,
    )


def _choose_packaging(
    reader: BufferedIOBase, job: Job, encoding: Encoding, sent: set[int], late: set[int]
) -> Packaging:
    """`sent` are the streams that have packets, and `late` those that start far into the file."""
    kinds = candidates(job.title.path, encoding.codec, job.settings.container)
    probing = _DEEP_PROBING if late else {}
    with open_media(reader, **probing) as source:
        packaging = choose_packaging(source, kinds, sent | late)
        unfound = [f"track {index} (too far in)" for index in late if index >= len(source.streams)]
    not_carried = packaging.not_carried + unfound
    return packaging.model_copy(update={"not_carried": not_carried, "probing": probing})


def _check_mxf_rate(schedule: Schedule) -> None:
    seconds = (np.array(schedule.times[:-1]) - schedule.times[0]) * float(schedule.time_base)
    steady = np.abs(seconds - np.arange(schedule.frames) / float(schedule.rate)).max() <= 0.001
    if not steady or math.ceil(schedule.rate) not in _MXF_RATES:
        raise BadSource("MXF holds only constant, standard frame rates; choose another container")


def _title_estimate(
    survey: Survey, schedule: Schedule, form: PictureFormat, engine: Engine
) -> Estimate:
    maker, samples = PictureMaker(form, engine.deinterlacer, engine.device), []
    for frame, neighbours in survey.samples.items():
        number = min(bisect_left(schedule.sources, frame), len(schedule.sources) - 1)
        make = schedule.makes[number] if schedule.sources[number] == frame else Make.WHOLE
        box = survey.active(range(frame, frame + 1)).on_grid(BLOCK_PX)
        samples.append(maker.make(frame, make, neighbours).luma[0, *box.slices].half())
    return engine.estimator.estimate(sample_tiles(samples))
