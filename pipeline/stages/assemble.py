"""The third stage: join a title's segments, and verify the result."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing
from io import BufferedIOBase

from pipeline.digest import HashingReader, digest
from pipeline.errors import BadOutput, BadSource, ObjectChanged
from pipeline.job import Plan
from pipeline.manifest import Manifest
from pipeline.media.join import join
from pipeline.media.verify import verify
from pipeline.records import Receipt, SegmentReceipt, TitleRow
from pipeline.stages.scan import load_manifest
from pipeline.stopwatch import Stopwatch
from pipeline.title import as_text


def assemble(plan: Plan, file: BufferedIOBase, key: str, threads: int) -> Receipt:
    """Write into `file` the finished video, which is to be known as `key`."""
    job, manifest, watch = plan.job, load_manifest(plan), Stopwatch()
    try:
        with watch.stage("join"), job.open_source() as source, closing(_parts(plan)) as parts:
            track_hashes = join(file, source, parts, manifest, _provenance(plan, manifest))
        with watch.stage("verify"):
            output = HashingReader(file)
            verify(output, manifest, track_hashes, threads)
            output_sha256 = output.sha256()
    except BadSource as error:  # the scan has read the source, so it is not that
        raise BadOutput("a segment, or the joined video, is damaged") from error
    if job.source.stat(job.title.entry.key) != job.title.entry:
        raise ObjectChanged(f"{job.source.url(job.title.entry.key)}: changed while being upscaled")

    segments = [receipt.segment for receipt in segment_receipts(plan)]
    schedule = manifest.schedule
    row = TitleRow(
        title=job.title.name,
        status="done",
        output=as_text(key),
        not_carried=manifest.packaging.not_carried,
        damaged_packets=manifest.damaged_packets,
        frames=schedule.frames,
        fields=schedule.treatment,
        segments=len(segments),
        duration_s=float(schedule.duration_s),
        source_width=manifest.picture.width,
        source_height=manifest.picture.height,
        output_width=manifest.encoding.picture.width,
        output_height=manifest.encoding.picture.height,
        codec=manifest.encoding.codec,
        source_bytes=job.title.entry.size,
        source_sha256=None if job.is_excerpt else manifest.source_sha256,
        output_sha256=output_sha256,
        output_bytes=output.tell(),
        engine=plan.engine,
        scan_s=manifest.scan_seconds,
        segments_s=sum(segment.total_s for segment in segments),
        join_s=watch.seconds["join"],
        verify_s=watch.seconds["verify"],
        carried=dict(job.title.carried or ()),
    )
    return Receipt(settings=job.settings, title=row, segments=segments)


def _provenance(plan: Plan, manifest: Manifest) -> str:
    """How the output was made, for the file itself to say. Only its receipt can hold its hash."""
    settings, (version, _, weights) = plan.job.settings, plan.engine.partition("+")
    chosen = settings.essence() | {"steps": settings.recipe.steps, "kernel": settings.blur}
    chosen |= {"codec": manifest.encoding.codec, "crf": manifest.encoding.crf, "metric": None}
    if isinstance(settings.blur, tuple):
        chosen["kernel"] = f"taps {digest(settings.blur)}"
    record = {"version": version, "weights": weights}
    record |= (
        {"part": "excerpt"} if plan.job.is_excerpt else {"source_sha256": manifest.source_sha256}
    )
    return json.dumps(
        record | {"settings": {key: own for key, own in chosen.items() if own is not None}}
    )


def segment_receipts(plan: Plan) -> Iterator[SegmentReceipt]:
    for index in range(len(plan.segment_frames)):
        yield SegmentReceipt.model_validate_json(plan.job.dest.read(plan.segment_keys(index)[1]))


def _parts(plan: Plan) -> Generator[BufferedIOBase, None, None]:
    stored = {entry.key: entry for entry in plan.job.dest.list(plan.prefix)}
    for index in range(len(plan.segment_frames)):
        if (entry := stored.get(plan.segment_keys(index)[0])) is None:
            raise ObjectChanged(f"segment {index} has been deleted")
        with plan.job.dest.reading(entry) as part:
            yield part
