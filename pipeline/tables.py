"""Rows as parquet, in bounded memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from pipeline.records import FORMAT_VERSION
from pipeline.storage import Store

ROWS_PER_GROUP = 10_000
_TYPES = {
    "string": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
}


class TableWriter:
    def __init__(self, writer: pq.ParquetWriter, kind: type) -> None:
        self._writer, self._kind, self._held = writer, kind, list[pa.RecordBatch]()
        self._held_rows = 0
        self.describe = writer.add_key_value_metadata

    def add_rows(self, rows: Iterable[object]) -> None:
        records = map(_adapter(self._kind).dump_python, rows)
        while some := list(islice(records, 1000)):
            self.add_batch(pa.RecordBatch.from_pylist(some, self._writer.schema))

    def add_batch(self, batch: pa.RecordBatch) -> None:
        self._held.append(batch)
        self._held_rows += len(batch)
        if self._held_rows >= ROWS_PER_GROUP:
            self.flush()

    def flush(self) -> None:
        if self._held_rows:
            self._writer.write_table(pa.Table.from_batches(self._held))
        self._held, self._held_rows = [], 0


@contextmanager
def writing_table(store: Store, key: str, kind: type) -> Iterator[TableWriter]:
    """`kind` is the class of its rows."""
    with (
        store.writing(key) as file,
        pq.ParquetWriter(file, _schema(kind), compression="zstd") as writer,
    ):
        table = TableWriter(writer, kind)
        yield table
        table.flush()


def write_rows(store: Store, key: str, kind: type, rows: Iterable[object]) -> None:
    with writing_table(store, key, kind) as table:
        table.add_rows(rows)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _schema(kind: type) -> pa.Schema:
    fields = _adapter(kind).json_schema()["properties"].items()
    about = {"upreel_format_version": str(FORMAT_VERSION)}
    return pa.schema([(name, _arrow_type(field)) for name, field in fields], about)


def _arrow_type(field: dict[str, Any]) -> pa.DataType:
    field = field.get("anyOf", [field])[0]
    return pa.list_(_arrow_type(field["items"])) if "items" in field else _TYPES[field["type"]]
