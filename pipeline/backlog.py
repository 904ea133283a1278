"""What is left to do of a catalog, decided from listings alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pipeline.catalog import as_text, read_catalog
from pipeline.datasets import refresh_summaries
from pipeline.digest import digest
from pipeline.errors import StorageError, UsageError
from pipeline.job import RUNS, Job
from pipeline.ledger import Holdings, read_ledger
from pipeline.presence import Claimed, Presence
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.storage import Store
from pipeline.summary import Summary


@dataclass(frozen=True)
class Backlog:
    dest: Store
    presence: Presence
    selection: Selection
    jobs: list[Job]
    """In catalog order; those that have failed before come last, so that they hold up no others."""
    first_retry: int
    redo_asked_s: float
    summary: Summary
    """For the run to fill in."""

    def done_since_s(self, job: Job) -> float:
        """An older receipt does not count."""
        return self.redo_asked_s if self.selection.redo_patterns_of(job.title.name) else 0


@contextmanager
def open_backlog(
    source: str,
    dest: Store,
    settings: Settings,
    selection: Selection,
    overwrite: bool,
    may_be_empty: bool = False,
) -> Iterator[Backlog]:
    """A wrong source or destination raises at once. However the block ends, metrics are current."""
    catalog = read_catalog(source, dest, may_be_empty)
    used = {own for e in catalog.entries for own in selection.redo_patterns_of(as_text(e.key))}
    if unused := sorted(set(selection.redo) - used):
        raise UsageError(f"--redo {unused[0]}: no title of {source} has such a name")

    with Presence(dest) as presence:
        dest.delete(key for key, alive in presence.other_runs().items() if not alive)
        # The request outlives a crash, so that the same command goes on and does not start over.
        redo_key = f"{RUNS}{digest(settings.key, sorted(selection.redo))}.redo"
        asked_s = _request(dest, redo_key) if selection.redo else 0
        ledger, jobs, retries = read_ledger(dest), list[Job](), list[Job]()
        summary = Summary(dest.url(), passed_over=catalog.passed_over)
        for title in catalog.titles(name for name, held in ledger.items() if held.receipts):
            job = Job(catalog.store, dest, title, settings, overwrite)
            held, redo = ledger.pop(title.id, Holdings()), selection.redo_patterns_of(title.name)
            if held.is_done(job, asked_s if redo else 0):
                summary.already_done += 1
                _tidy(job, held, presence)
            elif selection.skip_hopeless and held.is_hopeless(job) and not redo:
                summary.hopeless += 1
            else:
                (retries if held.setback(job)[1] else jobs).append(job)
        del catalog, ledger
        summary.left = len(jobs) + len(retries)

        try:
            yield Backlog(dest, presence, selection, jobs + retries, len(jobs), asked_s, summary)
        except BaseException:
            with suppress(StorageError):  # it would hide the cause
                refresh_summaries(dest)
            raise
        refresh_summaries(dest)
        if selection.redo and not summary.left and not summary.waiting:
            dest.delete([redo_key])


def _request(dest: Store, key: str) -> float:
    while (request := dest.stat(key)) is None:
        dest.write(key, b"")
    return request.modified_s


def _tidy(job: Job, listed: Holdings, presence: Presence) -> None:
    """Remove the work that a crash left behind a finished title."""
    if listed.spent(job.settings.key) or listed.keys("claim") or listed.receipts[1:]:
        with suppress(Claimed), presence.claiming(job.title.id) as (_, held):
            if held.is_done(job):
                others = [entry.key for entry in held.receipts if entry.key != job.receipt_key]
                job.dest.delete(others + held.spent(job.settings.key))
