"""A table or a list of titles. All of it is checked before any of it is used."""

import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from itertools import dropwhile
from typing import get_args
from urllib.parse import unquote

from pipeline.attachments import read_file
from pipeline.choices import Choice, choices_of, layered, validated, written
from pipeline.errors import Forbidden, UsageError
from pipeline.settings import Container, Settings
from pipeline.sheets import Faults, NoHeader, Row, read_rows
from pipeline.storage import Entry, FolderStore, Store, beside, open_store
from pipeline.title import Item, Title
from pipeline.wording import as_key, decoded

_SOURCE, _OUTPUT = ("source", "path", "uri", "url", "file"), ("output", "output_name")
_NO_VALUE = re.compile(r"n/?a|#n/a|null|nan|[-\N{EN DASH}\N{EM DASH}]", re.IGNORECASE)
_LOOKERS = 32


def read_catalog_file(location: str, common: Settings) -> list[Item]:
    """A row's settings win over the `common` ones."""
    _, content = read_file(location)
    unheaded = None
    try:
        rows = list(read_rows(location, content, _SOURCE))
    except NoHeader as error:
        rows, unheaded = _lines(location, content), error
    reader, items, faults = _RowReader(location, common, rows), list[Item](), Faults()
    for row in rows:
        with faults.noted():
            items.append(reader.read(row))
    is_remote = any(not isinstance(item.store, FolderStore) for item in items)
    with ThreadPoolExecutor(_LOOKERS) as threads:
        items = list((threads.map if is_remote else map)(_looked_up, items))
    if rows and all(item.absence for item in items):
        if unheaded and any(re.search(r"[,;\t]", row.cells["source"]) for row in rows[:5]):
            raise unheaded
        faults += (item.absence for item in items)
    items = _without_repeats(items, faults)
    faults.check()
    return items


def _lines(location: str, content: bytes) -> list[Row]:
    """A plain list: a source to a line, perhaps in quotes or followed by empty cells."""
    rows = []
    for number, line in enumerate(re.split(r"\r\n?|\n", decoded(content)), 1):
        text = line.strip().rstrip(",;\t ")
        if quoted := re.fullmatch(r"""(["'])(.*)\1""", text):
            text = quoted[2].replace(quoted[1] * 2, quoted[1]).strip()
        if text and not re.match(r"#(\s|$)", text):
            rows.append(Row(location, number, {"source": text}))
    # What stands above the first name with a suffix is a title.
    return (
        list(dropwhile(lambda row: not re.search(r"\.\w{1,5}$", row.cells["source"]), rows)) or rows
    )


class _RowReader:
    def __init__(self, location: str, common: Settings, rows: list[Row]) -> None:
        self._location, self._folder = location, posixpath.dirname(location) + "/"
        self._common = choices_of(common)
        self._known: dict[object, Settings] = {(): common}
        self._open: Callable[[str], Store] = cache(open_store)
        headings = {as_key(heading): heading for row in rows for heading in row.cells}
        self._source = _source_key(rows, headings)
        self._settings = [key for key in Settings.model_fields if key in headings]
        self._used = {self._source, *_OUTPUT, *self._settings}
        for key in headings.keys() - self._used:
            meant = [own for own in (*Settings.model_fields, "output") if own not in headings]
            if close := [
                own for own in get_close_matches(key, meant, 1, 0.8) if _is_slip(key, own)
            ]:
                remedy = f"did you mean {close[0]}? If not, give it another name"
                raise UsageError(f"{location}, column {headings[key]}: is no setting; {remedy}")

    def read(self, row: Row) -> Item:
        column, typed = row.need(self._source)
        origin = row.cell(column)
        if "://" in typed and not re.match("(s3|file)://", typed, re.IGNORECASE):
            # The rest of a URL may hold a signature, so it is not repeated.
            raise UsageError(
                f"{origin}: give a path or an s3:// URL, not {typed.partition(':')[0]}://"
            )
        if typed.lower().startswith("file://"):
            typed = unquote(re.sub("^file://[^/]*", "", typed, flags=re.IGNORECASE))
        typed = typed if "://" in typed else typed.replace("\\", "/")
        whole = beside(self._location, typed)
        folder, _, key = whole.rpartition("/")
        try:
            store = self._open(folder or "/")
        except UsageError as error:
            raise UsageError(f"{origin}: {error}") from None
        path = whole.removeprefix(self._folder) if whole.startswith(self._folder) else typed
        path = "/".join(
            part for part in re.sub(r"^\w+://|^~/", "", path).split("/") if part.strip(".")
        )
        output, container = self._output(row)
        carried = tuple(
            (name, _unsigned(text))
            for name, text in row.cells.items()
            if as_key(name) not in self._used
        )
        title = Title(Entry(key, 0, ""), path, output, carried=carried)
        return Item(store, title, self._row_settings(row, container), origin)

    def _output(self, row: Row) -> tuple[str, Choice | None]:
        """Its name, and the container that a suffix on it asks for."""
        if (cell := row.get(*_OUTPUT)) is None or _NO_VALUE.fullmatch(cell[1]):
            return "", None
        origin, name = row.cell(cell[0]), cell[1].replace("\\", "/").removeprefix("./")
        parts = [part.strip() for part in name.split("/")]
        if re.search(r"^~/|^\w:/|[\x00-\x1f\x7f]", name) or not all(
            own.strip(".") for own in parts
        ):
            raise UsageError(f"{origin}: {name} is no file's name within the destination")
        if any(len(part.encode()) > 250 for part in parts):
            raise UsageError(f"{origin}: is too long for a file's name")
        stem, suffix = posixpath.splitext(name := "/".join(parts))
        if suffix[1:].lower() in get_args(Container):
            return stem, Choice(suffix[1:].lower(), origin)
        return name, None

    def _row_settings(self, row: Row, container: Choice | None) -> Settings:
        cells = ((key, row.get(key)) for key in self._settings)
        own = {
            key: written(key, cell[1], row.cell(cell[0]), self._location)
            for key, cell in cells
            if cell and not _NO_VALUE.fullmatch(cell[1])
        }
        if container and own.setdefault("container", container).value != container.value:
            raise UsageError(f"{container.origin}: its suffix is not that of the row's container")
        if (
            same := tuple((key, str(choice.value)) for key, choice in own.items())
        ) not in self._known:
            self._known[same] = validated(Settings, layered(self._common, own), row.place)
        return self._known[same]


def _source_key(rows: list[Row], headings: dict[str, str]) -> str:
    """Archives also use `source` for where a reel came from, so the column must name files."""

    def named_files(key: str) -> int:
        cells = filter(None, (row.get(key) for row in rows[:100]))
        return sum(bool(re.fullmatch(r"(?!https?:).*\.\w{1,5}", text)) for _, text in cells)

    return max([key for key in _SOURCE if key in headings] or _SOURCE, key=named_files)


def _is_slip(typed: str, meant: str) -> bool:
    """Letters swapped or doubled. Any other near miss, as `weight` or `present`, may be meant."""
    return set(typed) == set(meant) and len(typed) - len(meant) in (0, 1) and len(meant) > 4


def _unsigned(text: str) -> str:
    """A URL keeps neither a password nor a signature, since records hold no credentials."""
    text = re.sub(r"(?<=://)[^/\s@]+@", "", text)
    return re.sub(
        r"(://[^\s?]*)\?\S*(?:sig|token|key|credential)\S*", r"\1", text, flags=re.IGNORECASE
    )


def _looked_up(item: Item) -> Item:
    """A Mac stores an accent as a character of its own, and a spreadsheet does not."""
    key, cause = item.title.entry.key, "no such file"
    try:
        for spelling in dict.fromkeys(
            [key, *(unicodedata.normalize(form, key) for form in ("NFC", "NFD"))]
        ):
            if spelling and (entry := item.store.stat(spelling)):
                return replace(item, title=replace(item.title, entry=entry))
    except Forbidden:
        cause = "may not be read"
    return replace(item, absence=f"{item.origin}: {item.store.url(key)}: {cause}")


def _without_repeats(items: list[Item], faults: Faults) -> list[Item]:
    """A row that only repeats another counts once."""
    kept: dict[str, Item] = {}
    for item in items:
        first = kept.setdefault(item.title.id, item)
        if (first.store, first.title.entry, first.settings) != (
            item.store,
            item.title.entry,
            item.settings,
        ):
            row = first.origin.rsplit(", ", 2)[1]
            faults.append(
                f"{item.origin}: has the same output as {row}; name one in a column `output`"
            )
    uses = Counter(item.title.path for item in kept.values())
    return [
        replace(own, title=replace(own.title, is_repeated=True))
        if uses[own.title.path] > 1
        else own
        for own in kept.values()
    ]
