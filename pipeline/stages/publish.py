"""The last stage: a title's video, then its metrics, then the receipt that vouches for both."""

from pipeline.errors import BadOutput
from pipeline.filing import begin_replacing, file_receipt, read_receipts
from pipeline.job import Job, Plan
from pipeline.ledger import Holdings
from pipeline.media.signature import check_replaceable
from pipeline.records import FrameRow, Receipt
from pipeline.report.review import review
from pipeline.stages.assemble import assemble, segment_receipts
from pipeline.stages.scan import load_manifest
from pipeline.tables import write_rows


def publish(plan: Plan, threads: int = 1) -> Receipt:
    """Whatever was in the video's place stays until the new one is verified."""
    job = plan.job
    key = job.video_key(plan.suffix)
    try:
        with job.dest.writing(key) as file:
            receipt = assemble(plan, file, key, threads)
            check_place(job, key)
            begin_replacing(job)
    except BadOutput:
        # Joining the same segments again would only fail again.
        job.dest.delete(Holdings.of(job.dest, job.title.id).pieces(job.settings.key))
        raise
    reviewed = review(receipt.title, job.title.id, load_manifest(plan), segment_receipts(plan))
    receipt = receipt.model_copy(update={"title": reviewed.title, "review": reviewed.row})
    job.dest.write(job.stills_key, reviewed.still.jpeg)
    frames = (row for segment in segment_receipts(plan) for row in segment.frames)
    write_rows(job.dest, job.frames_key, FrameRow, frames)
    file_receipt(job, receipt)
    return receipt


def check_place(job: Job, key: str) -> None:
    """Raise if the video would replace a file that upreel did not write."""
    if job.overwrite or (entry := job.dest.stat(key)) is None:
        return
    if entry.temperature != "warm":  # so its signature cannot be read
        receipts = read_receipts(job.dest, Holdings.of(job.dest, job.title.id).receipts)
        if (key, entry.size) in ((own.title.output, own.title.output_bytes) for own in receipts):
            return
    check_replaceable(job.dest, key)
