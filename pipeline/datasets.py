"""Keeping the `titles` and `segments` datasets up to date with the receipts.

Files have fixed names and are replaced whole, so no row can double. Each names the records that
it was built from, so only the receipts that have changed are read.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.digest import digest
from pipeline.errors import ObjectChanged
from pipeline.job import METRICS
from pipeline.ledger import read_ledger
from pipeline.records import FrameRow, Receipt, SegmentRow, TitleRow
from pipeline.storage import Entry, Store
from pipeline.tables import ROWS_PER_GROUP, TableWriter, write_rows, writing_table

_SUMMARIES: dict[str, type] = {"titles": TitleRow, "segments": SegmentRow}
_SHARDS, _PLACEHOLDER = "0123456789abcdef", "-.parquet"
_READERS = 16
_SOURCES = "upreel_built_from"


def refresh_summaries(dest: Store, rounds: int = 5) -> None:
    """Another run may be writing the same files, so each round checks the one before."""
    for _ in range(rounds):
        shards = defaultdict[str, dict[str, list[Entry]]](dict)
        for title_id, held in sorted(read_ledger(dest).items()):
            if records := held.records:
                shards[title_id[0]][digest(records)] = records
        files = {e.key: e for name in _SUMMARIES for e in dest.list(f"{METRICS}{name}/")}
        with suppress(ObjectChanged):
            if not any([_refresh_shard(dest, shard, shards[shard], files) for shard in _SHARDS]):  # noqa: C419
                break
    # A dataset needs one file to open, even before any title is done. It lists first.
    for name, kind in (_SUMMARIES | {"frames": FrameRow}).items():
        keys = [entry.key for entry in islice(dest.list(f"{METRICS}{name}/"), 2)]
        if not keys:
            write_rows(dest, f"{METRICS}{name}/{_PLACEHOLDER}", kind, [])
        elif keys[1:] and keys[0].endswith(f"/{_PLACEHOLDER}"):
            dest.delete(keys[:1])


def _refresh_shard(
    dest: Store, shard: str, current: dict[str, list[Entry]], files: dict[str, Entry]
) -> bool:
    """`current` has each title's records, by their hash. Returns whether anything was written."""
    keys = {name: f"{METRICS}{name}/{shard}.parquet" for name in _SUMMARIES}
    with ExitStack() as reading:
        old = {
            name: pq.ParquetFile(reading.enter_context(dest.reading(files[key])))
            for name, key in keys.items()
            if key in files
        }
        built = [_built_from(old.get(name)) for name in _SUMMARIES]
        if all(own.keys() == current.keys() for own in built):
            return False
        titles = {
            own: title for own, title in built[0].items() if own in current and own in built[1]
        }
        with ExitStack() as writing:
            tables = {
                name: writing.enter_context(writing_table(dest, keys[name], kind))
                for name, kind in _SUMMARIES.items()
            }
            for name, file in old.items() if titles else ():
                _copy_rows(file, tables[name], list(titles.values()))
            fresh = {own: records for own, records in current.items() if own not in titles}
            for own, receipts in zip(fresh, _read(dest, list(fresh.values())), strict=True):
                # A setback follows the receipt of any earlier success, whose output still stands.
                tables["titles"].add_rows([receipts[-1].title])
                tables["segments"].add_rows(receipts[0].segments)
                titles[own] = receipts[-1].title.title
            for table in tables.values():
                table.describe({_SOURCES: json.dumps(titles)})
            reading.close()
    return True


def _built_from(file: pq.ParquetFile | None) -> dict[str, str]:
    """Each title's name, by the hash of its records."""
    return json.loads(file.metadata.metadata.get(_SOURCES.encode(), "{}")) if file else {}


def _copy_rows(file: pq.ParquetFile, table: TableWriter, titles: list[str]) -> None:
    wanted = pa.array(titles)
    for group in range(file.num_row_groups):
        for batch in file.iter_batches(ROWS_PER_GROUP, [group], use_threads=False):
            table.add_batch(batch.filter(pc.is_in(batch["title"], wanted)))


def _read(dest: Store, titles: list[list[Entry]]) -> Iterator[list[Receipt]]:
    """A feature film's receipt has megabytes, so few are held at once."""
    with ThreadPoolExecutor(_READERS) as readers:
        for first in range(0, len(titles), _READERS):
            some = titles[first : first + _READERS]
            for texts in readers.map(lambda own: [dest.read(entry.key) for entry in own], some):
                yield [Receipt.model_validate_json(text) for text in texts]
