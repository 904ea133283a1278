"""What is left to do of a catalog."""

from dataclasses import dataclass, replace

from pipeline.catalog import read_catalog
from pipeline.job import Job
from pipeline.ledger import Ledger
from pipeline.records import TitleRow
from pipeline.settings import Settings
from pipeline.storage import Store


@dataclass(frozen=True)
class Summary:
    """How a run ended."""

    dest: str
    titles: list[TitleRow]
    """Those that this run worked on."""
    already_done: int
    passed_over: int
    """Hidden files and sidecars."""

    @property
    def failed(self) -> list[TitleRow]:
        return [title for title in self.titles if title.status == "failed"]


@dataclass(frozen=True)
class Backlog:
    dest: Store
    jobs: list[Job]
    already_done: int
    passed_over: int

    def summary(self, rows: list[TitleRow]) -> Summary:
        """`rows` are those of the jobs that turned out to need work."""
        unchanged = self.already_done + len(self.jobs) - len(rows)
        return Summary(self.dest.url(), rows, unchanged, self.passed_over)


def find_backlog(source: str, dest: Store, settings: Settings, overwrite: bool) -> Backlog:
    """Decided from listings alone. Finished titles lose any work that a crash left behind."""
    catalog, ledger = read_catalog(source, dest), Ledger(dest)
    jobs = []
    for title in catalog.titles(ledger.title_ids):
        job = Job(catalog.store, dest, title, settings, overwrite)
        if ledger.is_done(job):
            dest.delete(ledger.leftovers(job))
        else:
            jobs.append(replace(job, earlier_receipts=ledger.receipts(job)))
    return Backlog(dest, jobs, len(catalog.entries) - len(jobs), catalog.passed_over)
