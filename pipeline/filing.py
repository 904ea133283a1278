"""Recording how a title ended, in an order that a crash at any point leaves true."""

from contextlib import suppress
from dataclasses import replace

from pipeline.digest import HashingReader
from pipeline.errors import InColdStorage, ObjectChanged
from pipeline.job import VIDEOS, Job, Setback
from pipeline.ledger import Holdings
from pipeline.records import Receipt, Status, TitleRow
from pipeline.storage import Entry, Store
from pipeline.title import as_text


def record_setback(job: Job, kind: Setback, cause: str) -> TitleRow:
    held = Holdings.of(job.dest, job.title.id)
    status: Status = "waiting" if kind == "waiting" else "failed"
    row = TitleRow(job.title.name, status, as_text(cause), carried=dict(job.title.carried or ()))
    key = job.setback_key(kind, held.setback(job)[1] + (kind != "waiting"))
    job.dest.write(key, Receipt(settings=job.settings, title=row).model_dump_json().encode())
    job.dest.delete(set(held.keys("setback")) - {key})
    return row


def begin_replacing(job: Job) -> None:
    """Call just before the output takes its place."""
    held = Holdings.of(job.dest, job.title.id)
    if job.claim_key and job.claim_key not in held.keys("claim"):
        raise ObjectChanged("another run has taken this title over")
    if held.receipts:
        job.dest.write(job.replacing_key, b"")


def file_receipt(job: Job, receipt: Receipt) -> None:
    """Mark a title done, and remove its earlier output and its work."""
    held = Holdings.of(job.dest, job.title.id)
    for earlier in read_receipts(job.dest, held.receipts):
        _remove_if_superseded(job.dest, earlier.title, receipt.title)
    if job.title.carried is not None:
        row = replace(receipt.title, carried=dict(job.title.carried))
        receipt = receipt.model_copy(update={"title": row})
    job.dest.write(job.receipt_key, receipt.model_dump_json().encode())
    job.dest.delete(entry.key for entry in held.receipts if entry.key != job.receipt_key)
    job.dest.delete(held.keys("replacing"))
    job.dest.delete(held.spent(job.settings.key))


def renew_receipt(job: Job) -> bool:
    """Note that the title is still done, if neither its bytes nor its pixels would differ."""
    receipts = Holdings.of(job.dest, job.title.id).valid_receipts()
    for entry, receipt in zip(receipts, read_receipts(job.dest, receipts), strict=True):
        row = receipt.title
        if receipt.satisfies(job.settings) and (
            f".{job.source_key}." in entry.key
            or _holds(job.source, job.title.entry, row.source_bytes, row.source_sha256)
        ):
            file_receipt(job, receipt)
            return True
    return False


def read_receipts(dest: Store, entries: list[Entry]) -> list[Receipt]:
    return [Receipt.model_validate_json(dest.read(entry.key)) for entry in entries]


def _remove_if_superseded(dest: Store, old: TitleRow, new: TitleRow) -> None:
    """An output under another name, unless someone has changed it since."""
    key = old.output or ""
    if key.startswith(VIDEOS) and key.casefold() != (new.output or "").casefold():
        with suppress(InColdStorage):
            if (entry := dest.stat(key)) and _holds(
                dest, entry, old.output_bytes, old.output_sha256
            ):
                dest.delete([key])


def _holds(store: Store, entry: Entry, size: int | None, sha256: str | None) -> bool:
    if entry.size != size:
        return False
    with store.reading(entry) as reader:
        return HashingReader(reader).sha256() == sha256
