"""A destination's report, made from the `titles` and `reviews` datasets."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pipeline.datasets import read_rows, refresh_summaries
from pipeline.errors import InColdStorage, ObjectChanged
from pipeline.job import METRICS, REPORT, stills_key
from pipeline.records import STAGES
from pipeline.report.html import data_url, is_ours, page
from pipeline.storage import Store
from pipeline.tables import carried_columns

_MOST_EMBEDDED, _READERS = 200, 16
_ORDER = {"failed": 0, "done": 1, "waiting": 2}
_DETAILS = (
    *("output", "frames", "duration_s", "fields", "codec", "not_carried", "engine"),
    *("source_width", "source_height", "output_width", "output_height"),
    *("source_sha256", "output_sha256", "output_bytes"),
)


def refresh_report(dest: Store, rounds: int = 5) -> str | None:
    """Bring the metrics and the page up to date. None if a file of the user's is in its place."""
    has_changed = refresh_summaries(dest, rounds)
    if not is_ours(dest, REPORT):
        return None
    if present := dest.stat(REPORT):
        has_changed |= any(
            own.modified_s > present.modified_s for own in dest.list(f"{METRICS}titles/")
        )
    if has_changed or not present:
        with suppress(ObjectChanged):  # another run is replacing them, and will write the page
            dest.write(REPORT, page("report", _data(dest)))
    return dest.url(REPORT)


def _data(dest: Store) -> dict[str, Any]:
    rows = sorted(
        read_rows(dest, "titles"),
        key=lambda row: (_ORDER[row["status"]], -(row["concern"] or 0), row["title"]),
    )
    reviews = {review["title"]: review for review in read_rows(dest, "reviews")}
    done = [row for row in rows if row["status"] == "done"]
    pictured = [reviews[row["title"]] for row in done[:_MOST_EMBEDDED] if row["title"] in reviews]
    with ThreadPoolExecutor(_READERS) as readers:
        stills = readers.map(lambda own: _still(dest, stills_key(own["id"])), pictured)
        embedded = {own["id"]: still for own, still in zip(pictured, stills, strict=True)}
    return {
        "dest": dest.url(),
        "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "totals": {
            name: sum(row[name] or 0 for row in done)
            for name in ("frames", "duration_s", "output_bytes")
        },
        "stages": STAGES,
        "stages_s": [
            sum(own) for own in zip(*(r["stages_s"] for r in reviews.values()), strict=True)
        ],
        "stills": embedded,
        "stills_folder": stills_key("").removesuffix(".jpg"),
        "titles": [_entry(row, reviews.get(row["title"], {})) for row in rows],
    }


def _entry(row: dict[str, Any], review: dict[str, Any]) -> list[Any]:
    """Its details stay text until a reader opens it, which keeps a long page quick."""
    details = {name: row[name] for name in _DETAILS if row[name]} | (
        review if row["status"] == "done" else {}
    )
    cells = {name: row[name] for name in sorted(carried_columns(row)) if row[name]}
    reason = row["error"] or row["concern_reason"]
    return [
        row["title"],
        row["status"],
        reason,
        row["concern_at_s"],
        cells,
        json.dumps(details, separators=(",", ":")),
    ]


def _still(dest: Store, key: str) -> str | None:
    with suppress(ObjectChanged, InColdStorage):
        return data_url(dest.read(key))
    return None
