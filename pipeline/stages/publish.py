"""The last stage: a title's video, then its metrics, then the receipt that vouches for both."""

from pipeline.datasets import write_rows
from pipeline.job import Plan
from pipeline.ledger import file_receipt
from pipeline.records import FrameRow, Receipt
from pipeline.stages.assemble import assemble, segment_receipts


def publish(plan: Plan) -> Receipt:
    job = plan.job
    receipt = assemble(plan, job.dest, job.video_key(plan.suffix))
    frames = (row for segment in segment_receipts(plan) for row in segment.frames)
    write_rows(job.dest, job.frames_key, FrameRow, frames)
    file_receipt(job, receipt)
    return receipt
