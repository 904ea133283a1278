"""Which titles a source holds, and what their outputs are called."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from posixpath import splitext

from pipeline.catalog_file import read_catalog_file
from pipeline.errors import Forbidden, UsageError
from pipeline.job import METRICS, RECEIPTS, REPORT, VIDEOS, WORK
from pipeline.settings import Settings
from pipeline.sheets import Faults
from pipeline.storage import Store, open_store, split_location
from pipeline.title import Item, Title

_SIDECARS = frozenset(
    """.ass .bup .csv .db .doc .docx .html .idx .ifo .ini .jpeg .jpg .json .jsonl .log .lrv .md .md5
    .nfo .parquet .pdf .png .sha1 .sha256 .srt .ssa .sub .thm .tif .tiff .toml .tsv .txt .vtt .xls
    .xlsx .xml .xmp .yaml .yml""".split()  # noqa: SIM905
)
_BEING_COPIED = {".crdownload", ".filepart", ".part", ".partial", ".tmp"}
_PASSED_OVER = _SIDECARS | _BEING_COPIED
_TABLES = (".csv", ".tsv", ".tab", ".txt", ".lst", ".list", ".parquet", ".jsonl", ".ndjson")
_WORKBOOKS = (".xls", ".xlsx", ".ods")


@dataclass(frozen=True)
class Catalog:
    items: list[Item]
    passed_over: int = 0
    """Hidden files and sidecars."""

    def named(self, known_ids: Iterable[str]) -> list[Item]:
        """With outputs that cannot collide. `known_ids` are the titles that a destination holds."""
        titles = [item.title for item in self.items]
        families = Counter(own.partition("-")[0] for own in {*known_ids, *(t.id for t in titles)})
        whole_names = {title.path.casefold() for title in titles if "." in title.path}
        items, faults = [], Faults()
        for item in self.items:
            title = item.title
            if families[title.family] > 1 or (
                not title.output and title.stem.casefold() in whole_names
            ):
                if title.output:
                    faults.append(f"{item.origin}: another title has the output {title.output}")
                item = replace(item, title=replace(title, keeps_suffix=True))
            items.append(item)
        faults.check()
        return items


def read_catalog(
    source: str, dest: Store, settings: Settings, may_be_empty: bool = False
) -> Catalog:
    """The titles of a video, a catalog file, a folder or a prefix, but for what lies in `dest`."""
    parent, key = split_location(source)
    try:
        entry = parent.stat(key) if key else None
    except Forbidden:  # a policy that covers all under a prefix need not cover its bare name
        entry = None
    if entry is None:
        catalog = _list_folder(open_store(source), dest, settings)
    elif key.lower().endswith(_TABLES + _WORKBOOKS):
        catalog = Catalog(read_catalog_file(parent.url(key), settings))
    else:
        catalog = Catalog([Item(parent, Title(entry, key), settings)])
    if not catalog.items:
        if may_be_empty and (entry or "://" in source or Path(source).expanduser().is_dir()):
            return catalog
        cause = "lists no titles" if entry else "no such file, and no folder with videos in it"
        raise UsageError(f"{source}: {cause}")
    outputs = dest.url("videos") + "/"
    for item in catalog.items if entry else ():
        if item.store.url(item.title.entry.key).startswith(outputs):
            raise UsageError(
                f"{item.origin or source} lies where the outputs go; choose another destination"
            )
    return catalog


def _list_folder(store: Store, dest: Store, settings: Settings) -> Catalog:
    root, dest_root = (own.url("any").removesuffix("any") for own in (store, dest))
    ours = tuple(dest_root + name for name in (VIDEOS, METRICS, RECEIPTS, WORK, REPORT))
    if root.startswith(ours):
        raise UsageError(f"{store.url()} lies where the outputs go; choose another destination")
    inside = [entry for entry in store.list() if not (root + entry.key).startswith(ours)]
    items = [
        Item(store, Title(own, own.key), settings) for own in inside if _could_be_video(own.key)
    ]
    return Catalog(items, len(inside) - len(items))


def _could_be_video(key: str) -> bool:
    # `..` counts as hidden, so no key of a bucket can lead an output out of its folder.
    hidden = any(part.startswith(".") for part in key.split("/"))
    return not hidden and splitext(key)[1].lower() not in _PASSED_OVER
