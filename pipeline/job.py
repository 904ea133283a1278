"""One title's work, and the names under which the destination keeps each part of it."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from io import BufferedIOBase
from typing import Literal

from pipeline.digest import digest
from pipeline.settings import Settings
from pipeline.storage import Store
from pipeline.storage.base import DRAFT
from pipeline.title import Title
from pipeline.version import VERSION

RECEIPTS, WORK, VIDEOS, METRICS = "receipts/", "work/", "videos/", "metrics/"
RUNS, REPORT = f"{WORK}runs/", "report.html"

Setback = Literal["waiting", "failed", "refused"]
"""A refusal is a failure that lies in the source, and would only happen again."""

# Only objects with these names are ours to read or delete.
_HASH = "[0-9a-f]{16}"
_ID = f"(?P<id>{_HASH}-[0-9a-f]{{8}})"
RECEIPT_NAME = re.compile(
    rf"{RECEIPTS}{_ID}\.(?P<settings>{_HASH})\.(?P<source>{_HASH})(\.{_HASH})?\.json"
)
WORK_NAME = re.compile(
    rf"""{WORK}{_ID}/(?:
        (?P<piece>(?P<settings>{_HASH})\.{_HASH}/(manifest\.json|{_HASH}\.\d+\.(json|video)))
      | (?P<setback>(?P<kind>waiting|failed|refused)\.(?P<case>{_HASH})\.(?P<times>\d+)\.json)
      | (?P<claim>(?P<run>{_HASH})\.\d+\.claim)
      | (?P<replacing>replacing)
      | (?P<draft>{DRAFT})
    )""",
    re.VERBOSE,
)
RUN_NAME = re.compile(rf"{RUNS}(?P<run>{_HASH})\.json")
REDO_NAME = re.compile(rf"{RUNS}{_HASH}\.redo")
LOOSE_DRAFT_NAME = re.compile(WORK + DRAFT)


def work_prefix(title_id: str) -> str:
    return f"{WORK}{title_id}/"


def stills_key(title_id: str) -> str:
    return f"{METRICS}stills/{title_id}.jpg"


@dataclass(frozen=True, slots=True)
class Job:
    """Small enough to travel to any worker. Keys carry hashes: a listing shows what is done."""

    source: Store
    dest: Store
    title: Title
    settings: Settings
    overwrite: bool = False
    """Whether the output may replace a file that upreel did not write."""
    claim_key: str | None = None
    """While this object exists, no other run works on the title."""
    is_excerpt: bool = False
    """If so, the source is only a stand-in, and its hash tells nothing."""

    def open_source(self) -> AbstractContextManager[BufferedIOBase]:
        return self.source.reading(self.title.entry)

    @property
    def source_key(self) -> str:
        return digest(self.title.entry.size, self.title.entry.stamp)

    @property
    def case(self) -> str:
        """While this stays the same, a title that failed is likely to fail again."""
        return digest(self.settings.key, self.source_key, VERSION)

    @property
    def receipt_stem(self) -> str:
        """Any receipt whose key starts so vouches for this job."""
        return f"{RECEIPTS}{self.title.id}.{self.settings.key}.{self.source_key}."

    @property
    def receipt_key(self) -> str:
        carried = self.title.carried
        return self.receipt_stem + (f"{digest(sorted(carried))}.json" if carried else "json")

    @property
    def stills_key(self) -> str:
        return stills_key(self.title.id)

    @property
    def frames_key(self) -> str:
        return f"{METRICS}frames/{self.title.id}.parquet"

    @property
    def work_prefix(self) -> str:
        return work_prefix(self.title.id)

    @property
    def replacing_key(self) -> str:
        """While this object exists, the title's receipts may vouch for an output that is gone."""
        return f"{self.work_prefix}replacing"

    def setback_key(self, kind: Setback, times: int) -> str:
        return f"{self.work_prefix}{kind}.{self.case}.{times}.json"

    def video_key(self, suffix: str) -> str:
        return VIDEOS + self.title.output_name(suffix)


@dataclass(frozen=True)
class Plan:
    """A scanned job. Its work is keyed by the engine too, so that a title never mixes two."""

    job: Job
    engine: str
    content: str = ""
    """A hash of the source's bytes, and of how they are divided. A new date keeps the segments."""
    suffix: str = ""
    segment_frames: tuple[int, ...] = ()

    @property
    def prefix(self) -> str:
        return f"{self.job.work_prefix}{self.job.settings.key}.{digest(self.engine)}/"

    @property
    def manifest_key(self) -> str:
        return f"{self.prefix}manifest.json"

    def segment_keys(self, index: int) -> tuple[str, str]:
        """Of its video, and of its receipt."""
        stem = f"{self.prefix}{self.content}.{index:06d}"
        return f"{stem}.video", f"{stem}.json"

    def missing_segments(self) -> list[int]:
        stored = {entry.key for entry in self.job.dest.list(self.prefix)}
        indices = range(len(self.segment_frames))
        return [index for index in indices if not stored.issuperset(self.segment_keys(index))]
