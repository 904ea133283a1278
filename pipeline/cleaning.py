"""Removing what killed runs and abandoned settings left in a destination, and nothing else."""

from contextlib import suppress
from dataclasses import dataclass

from pipeline.job import LOOSE_DRAFT_NAME, REDO_NAME, WORK
from pipeline.ledger import Holdings, check_is_destination, read_ledger
from pipeline.presence import Claimed, Presence
from pipeline.report.page import refresh_report
from pipeline.storage import Entry, Store


@dataclass
class Cleaned:
    files: int = 0
    size: int = 0
    kept_size: int = 0
    """Of the segments that a run could still resume from."""
    busy_titles: int = 0
    """Those that a live run holds, which are left alone."""


def clean(dest: Store, unfinished: bool) -> Cleaned:
    check_is_destination(dest)
    cleaned = Cleaned()

    def remove(entries: list[Entry]) -> None:
        dest.delete(entry.key for entry in entries)
        cleaned.files += len(entries)
        cleaned.size += sum(entry.size for entry in entries)

    with Presence(dest) as presence:
        for title_id, listed in read_ledger(dest).items():
            if not listed.keys("piece", "claim", "draft") and not (unfinished and listed.work):
                continue
            cleaned.busy_titles += 1
            with suppress(Claimed), presence.claiming(title_id) as (claim, held):
                cleaned.busy_titles -= 1
                # Claiming a title removes its drafts and dead claims.
                gone = [e for _, e in held.named("claim") + held.named("draft") if e.key != claim]
                cleaned.files += len(gone)
                cleaned.size += sum(entry.size for entry in gone)
                needless, resumable = _pieces(held)
                setbacks = [entry for _, entry in held.named("setback")]
                remove(needless + (resumable + setbacks) * unfinished)
                cleaned.kept_size += sum(entry.size for entry in resumable) * (not unfinished)

        # Listed before the runs are, so that none of it can belong to one that starts meanwhile.
        loose, runs = list(dest.list(WORK)), presence.other_runs()
        remove([entry for entry in loose if runs.get(entry.key) is False])
        if not any(runs.values()):
            names = [LOOSE_DRAFT_NAME] + [REDO_NAME] * unfinished
            remove([entry for entry in loose if any(name.fullmatch(entry.key) for name in names)])
            refresh_report(dest)
    return cleaned


def _pieces(held: Holdings) -> tuple[list[Entry], list[Entry]]:
    """Those from before the title was last finished, and the rest."""
    finished_s = max((entry.modified_s for entry in held.valid_receipts()), default=0)
    pieces = [entry for _, entry in held.named("piece")]
    return (
        [entry for entry in pieces if entry.modified_s <= finished_s],
        [entry for entry in pieces if entry.modified_s > finished_s],
    )
