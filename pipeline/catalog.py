"""Which titles a source holds, and what their outputs are called."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from posixpath import splitext

from pipeline.digest import digest
from pipeline.errors import Forbidden, UsageError
from pipeline.storage import Entry, Store, open_store, split_location

_SIDECARS = frozenset(
    """.ass .bup .csv .db .doc .docx .html .idx .ifo .ini .jpeg .jpg .json .log .lrv .md .md5 .nfo
    .parquet .pdf .png .sha1 .sha256 .srt .ssa .sub .thm .tif .tiff .toml .tsv .txt .vtt .xls .xlsx
    .xml .xmp .yaml .yml""".split()  # noqa: SIM905
)
_BEING_COPIED = {".crdownload", ".filepart", ".part", ".partial", ".tmp"}
_PASSED_OVER = _SIDECARS | _BEING_COPIED


@dataclass(frozen=True, slots=True)
class Title:
    entry: Entry
    keeps_suffix: bool = False
    """Whether `a.mov` becomes `a.mov.mp4`, because another title is called `a` too."""

    @property
    def name(self) -> str:
        """The source's relative path."""
        return as_text(self.entry.key)

    @property
    def id(self) -> str:
        """Titles whose outputs could collide share the part before the dash."""
        return f"{_family(self.entry.key)}-{digest(self.entry.key)[:8]}"

    def output_name(self, suffix: str) -> str:
        return (self.entry.key if self.keeps_suffix else _stem(self.entry.key)) + suffix


@dataclass(frozen=True)
class Catalog:
    store: Store
    entries: list[Entry]
    passed_over: int
    """Hidden files and sidecars."""

    def titles(self, known_ids: Iterable[str]) -> list[Title]:
        """`known_ids` are the titles that the destination already holds."""
        ids = {*known_ids, *(Title(entry).id for entry in self.entries)}
        families = Counter(title_id.partition("-")[0] for title_id in ids)
        whole_names = {entry.key.casefold() for entry in self.entries if "." in entry.key}

        def contested(key: str) -> bool:
            return families[_family(key)] > 1 or _stem(key).casefold() in whole_names

        return [Title(entry, contested(entry.key)) for entry in self.entries]


def read_catalog(source: str, dest: Store, may_be_empty: bool = False) -> Catalog:
    """The titles of a video, a folder or an `s3://` prefix, leaving out what lies in `dest`."""
    parent, key = split_location(source)
    try:
        entry = parent.stat(key) if key else None
    except Forbidden:  # a policy that covers all under a prefix need not cover its bare name
        entry = None
    catalog = Catalog(parent, [entry], 0) if entry else _list_folder(open_store(source), dest)
    if not catalog.entries:
        if may_be_empty and ("://" in source or Path(source).expanduser().is_dir()):
            return catalog
        raise UsageError(f"{source}: no such file, and no folder with videos in it")
    first = catalog.store.url(catalog.entries[0].key)
    if first.startswith(dest.url("videos") + "/"):
        raise UsageError(f"{source} lies where the outputs go; choose another destination")
    return catalog


def _list_folder(store: Store, dest: Store) -> Catalog:
    ours = tuple(dest.url(folder) + "/" for folder in ("videos", "metrics", "receipts", "work"))
    root = store.url("any").removesuffix("any")
    if root.startswith(ours):
        raise UsageError(f"{store.url()} lies where the outputs go; choose another destination")
    inside = [entry for entry in store.list() if not (root + entry.key).startswith(ours)]
    entries = [entry for entry in inside if _could_be_video(entry.key)]
    return Catalog(store, entries, len(inside) - len(entries))


def _could_be_video(key: str) -> bool:
    # `..` counts as hidden, so no key of a bucket can lead an output out of its folder.
    hidden = any(part.startswith(".") for part in key.split("/"))
    return not hidden and splitext(key)[1].lower() not in _PASSED_OVER


def as_text(key: str) -> str:
    """A key with any bytes that are not text made visible, so that a record can hold it."""
    return key.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _stem(key: str) -> str:
    return splitext(key)[0]


def _family(key: str) -> str:
    return digest(_stem(key).casefold())
