"""Keeping the `titles`, `segments` and `reviews` datasets up to date with the receipts.

Files have fixed names and are replaced whole, so no row can double. Each names the records that
it was built from, so only the receipts that have changed are read.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.digest import digest
from pipeline.errors import ObjectChanged
from pipeline.job import METRICS
from pipeline.ledger import read_ledger
from pipeline.records import FrameRow, Receipt, ReviewRow, SegmentRow, TitleRow
from pipeline.storage import Entry, Store
from pipeline.tables import (
    ROWS_PER_GROUP,
    TableWriter,
    carried_columns,
    carried_name,
    write_rows,
    writing_table,
)

_SUMMARIES: dict[str, type] = {"titles": TitleRow, "segments": SegmentRow, "reviews": ReviewRow}
_SHARDS, _PLACEHOLDER = "0123456789abcdef", "-.parquet"
_READERS = 16
_SOURCES = "upreel_built_from"


def refresh_summaries(dest: Store, rounds: int = 5) -> bool:
    """Whether anything changed. Another run may write too, so each round checks the one before."""
    has_changed, columns = False, set[str]()
    for _ in range(rounds):
        shards = defaultdict[str, dict[str, list[Entry]]](dict)
        for title_id, held in sorted(read_ledger(dest).items()):
            if records := held.records:
                shards[title_id[0]][digest(records)] = records
        files = {e.key: e for name in _SUMMARIES for e in dest.list(f"{METRICS}{name}/")}
        with suppress(ObjectChanged):
            known = len(columns)
            written = [
                _refresh_shard(dest, shard, shards[shard], files, columns) for shard in _SHARDS
            ]
            has_changed |= any(written)
            # A dataset's files must have the same columns, and a later one may have added some.
            if not any(written) and known == len(columns):
                break
    # A dataset needs one file to open, even before any title is done. It lists first.
    for name, kind in (_SUMMARIES | {"frames": FrameRow}).items():
        keys = [entry.key for entry in islice(dest.list(f"{METRICS}{name}/"), 2)]
        if not keys:
            write_rows(dest, f"{METRICS}{name}/{_PLACEHOLDER}", kind, [])
        elif keys[1:] and keys[0].endswith(f"/{_PLACEHOLDER}"):
            dest.delete(keys[:1])
    return has_changed


def read_rows(dest: Store, name: str) -> Iterator[dict[str, Any]]:
    for entry in dest.list(f"{METRICS}{name}/"):
        if entry.key.endswith(".parquet"):
            yield from pq.ParquetFile(pa.BufferReader(dest.read(entry.key))).read().to_pylist()


def _refresh_shard(
    dest: Store,
    shard: str,
    current: dict[str, list[Entry]],
    files: dict[str, Entry],
    columns: set[str],
) -> bool:
    """`current` has each title's records, by their hash. Returns whether anything was written.

    `columns` gathers those that catalogs have carried into any shard.
    """
    keys = {name: f"{METRICS}{name}/{shard}.parquet" for name in _SUMMARIES}
    with ExitStack() as reading:
        old = {
            name: pq.ParquetFile(reading.enter_context(dest.reading(files[key])))
            for name, key in keys.items()
            if key in files
        }
        held = carried_columns(old["titles"].schema_arrow.names) if "titles" in old else columns
        columns |= held
        built = [_built_from(old.get(name)) for name in _SUMMARIES]
        if held == columns and all(own.keys() == current.keys() for own in built):
            return False
        # Rows are copied by their title, which the outputs of one source can share.
        stale = {
            title
            for table in built
            for own, title in table.items()
            if not (own in current and all(own in one for one in built))
        }
        titles = {own: title for own, title in built[0].items() if title not in stale}
        fresh = {own: records for own, records in current.items() if own not in titles}
        with ExitStack() as writing:

            def opened(name: str, carried: Iterable[str] = ()) -> TableWriter:
                table = writing.enter_context(
                    writing_table(dest, keys[name], _SUMMARIES[name], carried)
                )
                if kept:
                    _copy_rows(old[name], table, kept)
                return table

            kept, rows = list(titles.values()), []
            segments, reviews = opened("segments"), opened("reviews")
            for own, receipts in zip(fresh, _read(dest, list(fresh.values())), strict=True):
                # A setback follows the receipt of any earlier success, whose output still stands.
                rows.append(receipts[-1].title)
                segments.add_rows(receipts[0].segments)
                reviews.add_rows(filter(None, [receipts[0].review]))
                titles[own] = rows[-1].title
            columns.update(carried_name(heading) for row in rows for heading in row.carried)
            (table := opened("titles", columns)).add_rows(rows)
            for own_table in (table, segments, reviews):
                own_table.describe({_SOURCES: json.dumps(titles)})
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
