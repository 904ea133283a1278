"""The third stage: join a title's segments, and verify the result before it takes its place."""

from collections.abc import Generator, Iterator
from contextlib import closing
from io import BufferedIOBase

from pipeline.catalog import as_text
from pipeline.digest import sha256_of
from pipeline.errors import BadSource
from pipeline.job import Plan
from pipeline.media.join import join
from pipeline.media.signature import check_replaceable
from pipeline.media.verify import verify
from pipeline.records import Receipt, SegmentReceipt, TitleRow
from pipeline.stages.scan import load_manifest
from pipeline.stopwatch import Stopwatch
from pipeline.storage import Store


def assemble(plan: Plan, store: Store, key: str) -> Receipt:
    """Put the finished video at `key`. Whatever was there stays until the new one is verified."""
    job, manifest, watch = plan.job, load_manifest(plan), Stopwatch()
    with store.writing(key) as path:
        with (
            watch.stage("join"),
            job.source.open(job.title.entry.key) as source,
            closing(_open_segments(plan)) as parts,
        ):
            track_hashes = join(path, source, parts, manifest)
        with watch.stage("verify"), path.open("rb") as output:
            verify(output, manifest, track_hashes)
            output_sha256, output_bytes = sha256_of(output), path.stat().st_size
        if job.source.stat(job.title.entry.key) != job.title.entry:
            raise BadSource("the file changed while it was being upscaled")
        if not job.overwrite:
            check_replaceable(store, key)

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
        source_sha256=manifest.source_sha256,
        output_sha256=output_sha256,
        output_bytes=output_bytes,
        engine=plan.engine,
        scan_s=manifest.scan_seconds,
        segments_s=sum(segment.total_s for segment in segments),
        join_s=watch.seconds["join"],
        verify_s=watch.seconds["verify"],
    )
    return Receipt(settings=job.settings, title=row, segments=segments)


def segment_receipts(plan: Plan) -> Iterator[SegmentReceipt]:
    for index in range(len(plan.segment_frames)):
        stored = plan.job.dest.read(plan.segment_receipt_key(index))
        yield SegmentReceipt.model_validate_json(stored)


def _open_segments(plan: Plan) -> Generator[BufferedIOBase, None, None]:
    for index in range(len(plan.segment_frames)):
        with plan.job.dest.open(plan.segment_key(index)) as part:
            yield part
