"""One title's work, and where in the destination each part of it is kept."""

import re
from dataclasses import dataclass

from pipeline.catalog import Title
from pipeline.digest import digest
from pipeline.settings import Settings
from pipeline.storage import Store

RECEIPTS, WORK, VIDEOS, METRICS = "receipts/", "work/", "videos/", "metrics/"
FAILURE = "failure.json"

# Only objects with these names are ours to read or delete.
_ID = "(?P<id>[0-9a-f]{16}-[0-9a-f]{8})"
RECEIPT_NAME = re.compile(rf"{RECEIPTS}{_ID}\.[0-9a-f]+\.[0-9a-f]+\.json")
WORK_NAME = re.compile(rf"{WORK}{_ID}/({FAILURE}|[0-9a-f.]+/(manifest|\d+)\.(json|video))")


@dataclass(frozen=True)
class Job:
    """Small enough to travel to any worker. Keys carry hashes: a listing shows what is done."""

    source: Store
    dest: Store
    title: Title
    settings: Settings
    overwrite: bool = False
    """Whether the output may replace a file that upreel did not write."""
    earlier_receipts: tuple[str, ...] = ()
    """The keys of the title's receipts under other settings, or for another state of its source."""

    @property
    def source_key(self) -> str:
        return digest(self.title.entry.size, self.title.entry.stamp)

    @property
    def receipt_key(self) -> str:
        return f"{RECEIPTS}{self.title.id}.{self.settings.key}.{self.source_key}.json"

    @property
    def frames_key(self) -> str:
        return f"{METRICS}frames/{self.title.id}.parquet"

    @property
    def failure_key(self) -> str:
        return f"{WORK}{self.title.id}/{FAILURE}"

    @property
    def work_prefix(self) -> str:
        return f"{WORK}{self.title.id}/"

    def owns(self, work_key: str) -> bool:
        """Whether finishing makes this object needless. Work under other settings is not ours."""
        own = work_key.startswith(f"{self.work_prefix}{self.settings.key}.")
        return bool(WORK_NAME.fullmatch(work_key)) and (own or work_key == self.failure_key)

    def video_key(self, suffix: str) -> str:
        return VIDEOS + self.title.output_name(suffix)


@dataclass(frozen=True)
class Plan:
    """A scanned job. Its work is keyed by the engine too, so that a title never mixes two."""

    job: Job
    engine: str
    suffix: str = ""
    segment_frames: tuple[int, ...] = ()

    @property
    def prefix(self) -> str:
        job = self.job
        return f"{job.work_prefix}{job.settings.key}.{digest(job.source_key, self.engine)}/"

    @property
    def manifest_key(self) -> str:
        return f"{self.prefix}manifest.json"

    def segment_key(self, index: int) -> str:
        return f"{self.prefix}{index:06d}.video"

    def segment_receipt_key(self, index: int) -> str:
        return f"{self.prefix}{index:06d}.json"

    def missing_segments(self) -> list[int]:
        stored = {entry.key for entry in self.job.dest.list(self.prefix)}
        return [
            index
            for index in range(len(self.segment_frames))
            if not {self.segment_key(index), self.segment_receipt_key(index)} <= stored
        ]
