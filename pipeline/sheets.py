"""Tables as people save them: CSV with any separator, Parquet and JSON Lines."""

import csv
import io
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from posixpath import splitext

from pipeline.errors import UsageError
from pipeline.wording import as_key, decoded

_SEPARATORS = ",;\t|"
_MOST_ROWS_ABOVE, _MOST_FAULTS = 50, 30

_Numbered = Iterator[tuple[int, list[tuple[str, object]]]]


@dataclass(frozen=True)
class Row:
    sheet: str
    number: int
    """As a spreadsheet shows it."""
    cells: dict[str, str]
    """Those that are not empty, by heading. Both are stripped."""

    def get(self, *keys: str) -> tuple[str, str] | None:
        """The heading and text of the first of `keys` that has a cell."""
        headings = {as_key(heading): heading for heading in self.cells}
        found = [headings[key] for key in keys if key in headings]
        return (found[0], self.cells[found[0]]) if found else None

    def need(self, *keys: str) -> tuple[str, str]:
        if found := self.get(*keys):
            return found
        raise UsageError(f"{self.cell(keys[0])}: is empty or missing")

    @property
    def place(self) -> str:
        return f"{self.sheet}, row {self.number}"

    def cell(self, column: str) -> str:
        return f"{self.place}, column {column}"


class Faults(list[str]):
    """Gathers those of all rows, so that one reading shows all that needs mending."""

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.extend(error.args)

    def check(self) -> None:
        if causes := list(dict.fromkeys(self)):
            more = len(causes[_MOST_FAULTS:])
            raise UsageError(*causes[:_MOST_FAULTS], *[f"and {more:,} more"] * bool(more))


class NoHeader(UsageError):
    """No row names a column that the table must have."""


def read_rows(name: str, content: bytes, known: Collection[str]) -> Iterator[Row]:
    """The rows that are not blank. The header is the first row with one of the `known` headings."""
    suffix = splitext(name)[1].lower()
    if suffix == ".parquet":
        records = _parquet(name, content)
    elif suffix in (".jsonl", ".ndjson"):
        records = _json_lines(name, decoded(content))
    elif content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{name}: is a workbook; save it as CSV")
    else:
        records = _delimited(name, decoded(content), known)
    for number, pairs in records:
        cells = {heading.strip(): text for heading, value in pairs if (text := _text(value))}
        if cells:
            yield Row(name, number, cells)


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    is_empty = value is None or value != value  # pandas writes NaN for none
    return "" if is_empty else str(value).strip()


def _parquet(name: str, content: bytes) -> _Numbered:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        batches = pq.ParquetFile(pa.BufferReader(content)).iter_batches(10_000)
        records = (record for batch in batches for record in batch.to_pylist())
        yield from ((number, list(record.items())) for number, record in enumerate(records, 1))
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"{name}: is not a Parquet file that can be read") from error


def _json_lines(name: str, text: str) -> _Numbered:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            yield number, list(json.loads(line.strip() or "{}").items())
        except (ValueError, AttributeError) as error:
            raise UsageError(f"{name}, row {number}: is not a JSON object") from error


def _delimited(name: str, text: str, known: Collection[str]) -> _Numbered:
    separator, above = _find_header(name, text, known)
    rows = enumerate(_split(text, separator), 1)
    number = 0
    try:
        header = next(cells for number, cells in rows if number > above)
        keys = [as_key(heading) for heading in header]
        if twice := [key for key in keys if key and keys.count(key) > 1]:
            raise UsageError(f"{name}, row {above + 1}: two columns are called {twice[0]}")
        for number, cells in rows:
            if any(cell.strip() for cell in cells[len(header) :]):
                cause = f"has more cells than the header; put quotes around any with '{separator}'"
                raise UsageError(f"{name}, row {number}: {cause}")
            if [as_key(cell) for cell in cells] != keys:  # pasted tables repeat their header
                headings = (own.strip() or f"column {at}" for at, own in enumerate(header, 1))
                yield number, list(zip(headings, cells, strict=False))
    except csv.Error as error:
        raise UsageError(f"{name}, after row {number}: {error}") from error


def _split(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _find_header(name: str, text: str, known: Collection[str]) -> tuple[str, int]:
    """Its separator, and how many rows lie above it. A title may hold a heading's word too."""
    candidates = []
    for separator in _SEPARATORS:
        for above, cells in zip(
            range(_MOST_ROWS_ABOVE), _split(text[:100_000], separator), strict=False
        ):
            if any(as_key(cell) in known for cell in cells):
                candidates.append((-sum(bool(cell.strip()) for cell in cells), above, separator))
    if not candidates:
        raise NoHeader(f"{name}: no column is called {' or '.join(known)}")
    _, above, separator = min(candidates, key=lambda own: own[:2])
    # A lone heading shows no separator, so commas below it belong to the names.
    is_lone = len(list(_split(text[:100_000], separator))[above]) == 1
    return "\t" if is_lone else separator, above
