"""What is left to do of a catalog, decided from listings alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from pipeline.catalog import Catalog, read_catalog
from pipeline.digest import digest
from pipeline.errors import StorageError, UsageError
from pipeline.filing import file_receipt, read_receipts, record_setback
from pipeline.job import RUNS, Job
from pipeline.ledger import Holdings, read_ledger
from pipeline.presence import Claimed, Presence
from pipeline.report.page import refresh_report
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.storage import Store
from pipeline.summary import Summary

Standing = Literal["new", "retry", "done", "hopeless", "absent"]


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


@dataclass(frozen=True, slots=True)
class Case:
    job: Job
    held: Holdings
    standing: Standing
    absence: str


def read_cases(
    catalog: Catalog, dest: Store, selection: Selection, overwrite: bool, redo_asked_s: float
) -> Iterator[Case]:
    """How each title stands with the destination. Nothing is written."""
    ledger = read_ledger(dest)
    for item in catalog.named(name for name, held in ledger.items() if held.receipts):
        job = Job(item.store, dest, item.title, item.settings, overwrite)
        held, redo = (
            ledger.pop(job.title.id, Holdings()),
            selection.redo_patterns_of(job.title.name),
        )
        standing: Standing = "retry" if held.setback(job)[1] else "new"
        if item.absence:
            # A master may be put away once its title is done.
            own = f".{job.settings.key}."
            standing = "done" if any(own in e.key for e in held.valid_receipts()) else "absent"
        elif held.is_done(job, redo_asked_s if redo else 0):
            standing = "done"
        elif selection.skip_hopeless and held.is_hopeless(job) and not redo:
            standing = "hopeless"
        yield Case(job, held, standing, item.absence)


def redo_request(catalog: Catalog, settings: Settings, selection: Selection) -> str:
    """The key of an object that outlives a crash, so that the same command does not start over."""
    names = (item.title.name for item in catalog.items if selection.redo)
    used = {own for name in names for own in selection.redo_patterns_of(name)}
    if unused := sorted(set(selection.redo) - used):
        raise UsageError(f"--redo {unused[0]}: no title of the source has such a name")
    return f"{RUNS}{digest(settings.key, sorted(selection.redo))}.redo"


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
    catalog = read_catalog(source, dest, settings, may_be_empty)
    redo_key = redo_request(catalog, settings, selection)
    with Presence(dest) as presence:
        asked_s = _request(dest, redo_key) if selection.redo else 0
        summary = Summary(dest.url(), passed_over=catalog.passed_over)
        jobs, retries = list[Job](), list[Job]()
        for case in read_cases(catalog, dest, selection, overwrite, asked_s):
            summary.already_done += case.standing == "done"
            summary.hopeless += case.standing == "hopeless"
            if case.standing == "absent":
                summary.titles.append(record_setback(case.job, "refused", case.absence))
            elif case.standing in ("new", "retry"):
                (jobs if case.standing == "new" else retries).append(case.job)
            elif case.standing == "done" and not case.absence:
                _tidy(case.job, case.held, presence)
        del catalog
        summary.left = len(jobs) + len(retries)
        presence.tell_of(summary)
        dest.delete(key for key, alive in presence.other_runs().items() if not alive)

        try:
            yield Backlog(dest, presence, selection, jobs + retries, len(jobs), asked_s, summary)
        except BaseException:
            with suppress(StorageError):  # it would hide the cause
                refresh_report(dest)
            raise
        summary.report = refresh_report(dest)
        if selection.redo and not summary.left and not summary.waiting:
            dest.delete([redo_key])


def _request(dest: Store, key: str) -> float:
    while (request := dest.stat(key)) is None:
        dest.write(key, b"")
    return request.modified_s


def _tidy(job: Job, listed: Holdings, presence: Presence) -> None:
    """Remove the work that a crash left behind a finished title, and carry its row's new cells."""
    is_stale = job.title.carried is not None and listed.receipts[0].key != job.receipt_key
    if is_stale or listed.spent(job.settings.key) or listed.keys("claim") or listed.receipts[1:]:
        with suppress(Claimed), presence.claiming(job.title.id) as (_, held):
            own = [e for e in held.valid_receipts() if e.key.startswith(job.receipt_stem)][:1]
            if own and is_stale:
                file_receipt(job, *read_receipts(job.dest, own))
            elif own:
                others = [entry.key for entry in held.receipts if entry not in own]
                job.dest.delete(others + held.spent(job.settings.key))
