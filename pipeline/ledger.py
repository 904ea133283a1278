"""What a destination says is done, read from its listings."""

from collections import defaultdict

from pipeline.digest import sha256_of
from pipeline.job import FAILURE, RECEIPT_NAME, RECEIPTS, WORK, WORK_NAME, Job
from pipeline.records import Receipt, TitleRow
from pipeline.storage import Entry, Store


class Ledger:
    def __init__(self, dest: Store) -> None:
        self._dest = dest
        self._receipts: dict[str, list[Entry]] = defaultdict(list)
        self._work: dict[str, list[Entry]] = defaultdict(list)
        for entry in dest.list(RECEIPTS):
            if name := RECEIPT_NAME.fullmatch(entry.key):
                self._receipts[name["id"]].append(entry)
        for entry in dest.list(WORK):
            if name := WORK_NAME.fullmatch(entry.key):
                self._work[name["id"]].append(entry)

    @property
    def title_ids(self) -> list[str]:
        return list(self._receipts)

    def receipts(self, job: Job) -> tuple[str, ...]:
        return tuple(entry.key for entry in self._receipts.get(job.title.id, []))

    def is_done(self, job: Job) -> bool:
        return job.receipt_key in self.receipts(job)

    def leftovers(self, job: Job) -> list[str]:
        """What a finished title no longer needs: work that a crash or a failed redo left."""
        return [entry.key for entry in self._work.get(job.title.id, []) if job.owns(entry.key)]

    def records(self) -> dict[str, list[Entry]]:
        """For each title, whichever exist of its receipt and the record of a later failure."""
        failures = {
            title_id: [entry for entry in entries if entry.key.endswith(FAILURE)]
            for title_id, entries in self._work.items()
        }
        records = {
            title_id: self._receipts.get(title_id, [])[:1] + failures.get(title_id, [])
            for title_id in {*self._receipts, *failures}
        }
        return {title_id: entries for title_id, entries in records.items() if entries}


def record_failure(job: Job, cause: str) -> Receipt:
    row = TitleRow(title=job.title.name, status="failed", error=cause)
    receipt = Receipt(settings=job.settings, title=row)
    job.dest.write(job.failure_key, receipt.model_dump_json().encode())
    return receipt


def file_receipt(job: Job, receipt: Receipt) -> None:
    """Mark a title done, and remove its work.

    Older receipts go first: a crash between then redoes the join, where the other order would
    leave one that vouches for an output which has been replaced.
    """
    job.dest.delete(job.earlier_receipts)
    job.dest.write(job.receipt_key, receipt.model_dump_json().encode())
    work = [entry.key for entry in job.dest.list(job.work_prefix)]
    job.dest.delete(filter(job.owns, work))


def renew_receipt(job: Job) -> bool:
    """If the source has only a new date or ETag, on the same bytes, note that it is still done."""
    for key in job.earlier_receipts:
        receipt = Receipt.model_validate_json(job.dest.read(key))
        if receipt.settings.key == job.settings.key:
            with job.source.open(job.title.entry.key) as reader:
                if sha256_of(reader) == receipt.title.source_sha256:
                    file_receipt(job, receipt)
                    return True
    return False
