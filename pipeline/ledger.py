"""What a destination holds of each title, read from listings alone."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, Self

from pipeline.errors import UsageError
from pipeline.job import RECEIPT_NAME, RECEIPTS, WORK, WORK_NAME, Job, work_prefix
from pipeline.storage import Entry, Store

WorkKind = Literal["piece", "setback", "claim", "replacing", "draft"]
"""A piece is a manifest or a segment."""

_FAILURES_UNTIL_HOPELESS = 3


@dataclass(slots=True)
class Holdings:
    """Of one title."""

    receipts: list[Entry] = field(default_factory=list)
    work: list[Entry] = field(default_factory=list)

    @classmethod
    def of(cls, dest: Store, title_id: str) -> Self:
        # Work first: a title that is finished meanwhile then still shows its claim or its receipt.
        work = _named(dest, work_prefix(title_id), WORK_NAME)
        own = cls(work=[entry for _, entry in work])
        own.receipts += (entry for _, entry in _named(dest, RECEIPTS + title_id, RECEIPT_NAME))
        return own

    def named(self, kind: WorkKind) -> list[tuple[re.Match[str], Entry]]:
        names = ((WORK_NAME.fullmatch(entry.key), entry) for entry in self.work)
        return [(name, entry) for name, entry in names if name and name[kind]]

    def keys(self, *kinds: WorkKind) -> list[str]:
        return [entry.key for kind in kinds for _, entry in self.named(kind)]

    def valid_receipts(self, since_s: float = 0) -> list[Entry]:
        """Those that vouch for the present output, and were written after `since_s`."""
        if self.named("replacing"):
            return []
        return [entry for entry in self.receipts if entry.modified_s > since_s]

    def is_done(self, job: Job, since_s: float = 0) -> bool:
        return any(own.key.startswith(job.receipt_stem) for own in self.valid_receipts(since_s))

    def pieces(self, settings_key: str) -> list[str]:
        return [
            entry.key for name, entry in self.named("piece") if name["settings"] == settings_key
        ]

    def spent(self, settings_key: str) -> list[str]:
        """What is needless once the title is done. Work under other settings is another run's."""
        return self.pieces(settings_key) + self.keys("setback", "draft")

    def setback(self, job: Job) -> tuple[str | None, int]:
        """How this very job ended last, and how often it has failed."""
        own = [name for name, _ in self.named("setback") if name["case"] == job.case]
        last = max(own, key=lambda name: int(name["times"]), default=None)
        return (last["kind"], int(last["times"])) if last else (None, 0)

    def is_hopeless(self, job: Job) -> bool:
        kind, failures = self.setback(job)
        return kind == "refused" or (kind == "failed" and failures >= _FAILURES_UNTIL_HOPELESS)

    @property
    def records(self) -> list[Entry]:
        """Whichever exist of the title's receipt and the record of a later setback."""
        kinds = self.receipts, [entry for _, entry in self.named("setback")]
        return [max(entries, key=lambda entry: entry.modified_s) for entries in kinds if entries]


def check_is_destination(dest: Store) -> None:
    if not any(next(dest.list(folder), None) for folder in (RECEIPTS, WORK)):
        raise UsageError(f"{dest.url()}: no run has written here")


def read_ledger(dest: Store) -> dict[str, Holdings]:
    """By title id."""
    ledger = defaultdict[str, Holdings](Holdings)
    for name, entry in _named(dest, WORK, WORK_NAME):
        ledger[name["id"]].work.append(entry)
    for name, entry in _named(dest, RECEIPTS, RECEIPT_NAME):
        ledger[name["id"]].receipts.append(entry)
    return dict(ledger)


def _named(
    dest: Store, prefix: str, ours: re.Pattern[str]
) -> Iterator[tuple[re.Match[str], Entry]]:
    return ((name, entry) for entry in dest.list(prefix) if (name := ours.fullmatch(entry.key)))
