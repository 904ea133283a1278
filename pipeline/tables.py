"""Rows as parquet, in bounded memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from pipeline.records import FORMAT_VERSION, Scores, TitleRow
from pipeline.storage import Store

ROWS_PER_GROUP, _RECORDS_PER_BATCH = 10_000, 1000
_TYPES = {
    "string": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
}


class TableWriter:
    def __init__(self, writer: pq.ParquetWriter, kind: type) -> None:
        self._writer, self._kind, self._held = writer, kind, list[pa.RecordBatch]()
        self._held_rows, self._records = 0, list[dict[str, Any]]()
        self.describe = writer.add_key_value_metadata

    def add_rows(self, rows: Iterable[object]) -> None:
        for record in map(_adapter(self._kind).dump_python, rows):
            self._records.append(record | _carried(record.get("carried", {})))
            if len(self._records) == _RECORDS_PER_BATCH:
                self._batch_records()

    def _batch_records(self) -> None:
        records, self._records = self._records, []
        self.add_batch(pa.RecordBatch.from_pylist(records, self._writer.schema))

    def add_batch(self, batch: pa.RecordBatch) -> None:
        """Columns that it lacks are left empty."""
        schema, held = self._writer.schema, batch.schema.names
        columns = [
            batch[own.name] if own.name in held else pa.nulls(len(batch), own.type)
            for own in schema
        ]
        self._held.append(pa.record_batch(columns, schema))
        self._held_rows += len(batch)
        if self._held_rows >= ROWS_PER_GROUP:
            self.flush()

    def flush(self) -> None:
        if self._records:
            self._batch_records()
        if self._held_rows:
            self._writer.write_table(pa.Table.from_batches(self._held))
        self._held, self._held_rows = [], 0


@contextmanager
def writing_table(
    store: Store, key: str, kind: type, carried: Iterable[str] = ()
) -> Iterator[TableWriter]:
    """`kind` is the class of its rows, and `carried` are more columns of text."""
    schema = _schema(kind)
    schema = pa.schema(
        [*schema, *((name, pa.string()) for name in sorted(carried))], schema.metadata
    )
    with (
        store.writing(key) as file,
        pq.ParquetWriter(file, schema, compression="zstd") as writer,
    ):
        table = TableWriter(writer, kind)
        yield table
        table.flush()


def write_rows(store: Store, key: str, kind: type, rows: Iterable[object]) -> None:
    with writing_table(store, key, kind) as table:
        table.add_rows(rows)


def carried_columns(names: Iterable[str]) -> set[str]:
    """Those among a `titles` file's columns that came from a catalog."""
    return set(names) - _own_columns()


@cache
def _own_columns() -> frozenset[str]:
    return frozenset(_schema(TitleRow).names)


def carried_name(heading: str) -> str:
    """SQL ignores case, so a heading that would hide one of upreel's columns gets a prefix."""
    return heading if carried_columns([heading.lower()]) else f"catalog_{heading.lower()}"


def _carried(cells: dict[str, str]) -> dict[str, str]:
    return {carried_name(heading): text for heading, text in cells.items()}


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _schema(kind: type) -> pa.Schema:
    fields = _adapter(kind).json_schema()["properties"].items()
    fields = sorted(fields, key=lambda field: field[0] in Scores.model_fields)
    about = {"upreel_format_version": str(FORMAT_VERSION)}
    return pa.schema(
        [(name, _arrow_type(field)) for name, field in fields if name != "carried"], about
    )


def _arrow_type(field: dict[str, Any]) -> pa.DataType:
    field = field.get("anyOf", [field])[0]
    return pa.list_(_arrow_type(field["items"])) if "items" in field else _TYPES[field["type"]]
