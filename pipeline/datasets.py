"""The three parquet datasets. Files have fixed names and are replaced whole: no row can double."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from pipeline.digest import digest
from pipeline.job import METRICS
from pipeline.ledger import Ledger
from pipeline.records import FORMAT_VERSION, FrameRow, Receipt, SegmentRow, TitleRow
from pipeline.storage import Entry, Store

_DATASETS: dict[str, type[BaseModel]] = {
    "titles": TitleRow,
    "segments": SegmentRow,
    "frames": FrameRow,
}
_ROWS_PER_GROUP = 50_000
_TYPES = {
    "string": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
}


def write_rows(
    store: Store, key: str, kind: type[BaseModel], rows: Iterable[BaseModel], built_from: str = ""
) -> None:
    fields = kind.model_json_schema()["properties"].items()
    about = {"upreel_format_version": str(FORMAT_VERSION), "built_from": built_from}
    schema = pa.schema([(name, _arrow_type(field)) for name, field in fields], about)
    records = (row.model_dump() for row in rows)
    with store.writing(key) as path, pq.ParquetWriter(path, schema, compression="zstd") as writer:
        while group := list(islice(records, _ROWS_PER_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, schema))


def _arrow_type(field: dict[str, Any]) -> pa.DataType:
    field = field.get("anyOf", [field])[0]
    return pa.list_(_arrow_type(field["items"])) if "items" in field else _TYPES[field["type"]]


def rebuild_summaries(dest: Store) -> None:
    """Bring `titles` and `segments` up to date with the receipts, reading only changed shards."""
    shards = defaultdict(list)
    for title_id, entries in sorted(Ledger(dest).records().items()):
        shards[title_id[0]].append(entries)
    for shard, titles in shards.items():
        titles_key, built_from = f"{METRICS}titles/{shard}.parquet", digest(titles)
        if _built_from(dest, titles_key) == built_from:
            continue

        def load(entries: list[Entry]) -> list[Receipt]:
            return [Receipt.model_validate_json(dest.read(entry.key)) for entry in entries]

        with ThreadPoolExecutor(16) as readers:
            receipts = list(readers.map(load, titles))
        # A failed attempt follows the receipt of any earlier success, whose output still stands.
        segments = (row for own in receipts for row in own[0].segments)
        write_rows(dest, f"{METRICS}segments/{shard}.parquet", SegmentRow, segments)
        write_rows(dest, titles_key, TitleRow, (own[-1].title for own in receipts), built_from)
    # A dataset needs one file to open, even before any title is done. It lists first.
    for name, kind in _DATASETS.items():
        keys = [entry.key for entry in islice(dest.list(f"{METRICS}{name}/"), 2)]
        if not keys:
            write_rows(dest, f"{METRICS}{name}/-.parquet", kind, [])
        elif keys[1:] and keys[0].endswith("/-.parquet"):
            dest.delete(keys[:1])


def _built_from(dest: Store, key: str) -> str | None:
    if dest.stat(key) is None:
        return None
    with dest.open(key) as reader:
        return str(pq.read_schema(reader).metadata[b"built_from"].decode())
