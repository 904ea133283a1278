"""What a scan learns of a title. Every later stage plans from this, never from a header."""

from bisect import bisect_right
from fractions import Fraction
from itertools import pairwise

from pydantic import BaseModel

from pipeline.digest import digest
from pipeline.media.clock import Splice
from pipeline.media.cuts import stretches
from pipeline.media.encode import Encoding
from pipeline.media.framing import Framing
from pipeline.media.geometry import Box
from pipeline.media.packaging import Packaging
from pipeline.media.picture import PictureFormat
from pipeline.media.schedule import Schedule
from pipeline.media.seeking import FrameIndex
from vsr.degradation.model import Estimate


class Manifest(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    """Cuts and segments count the schedule's pictures."""

    source_key: str
    source_sha256: str
    picture: PictureFormat
    index: FrameIndex
    splices: list[Splice]
    damaged_packets: int
    first_damaged: int | None
    """The source's frame at which damage was first met, unless that was after the last."""
    schedule: Schedule
    thumbnails: bytes
    captions: dict[int, bytes]
    """By output frame."""
    cuts: list[int]
    """The first picture of each shot."""
    segment_starts: list[int]
    active: list[Box]
    """For each segment, the part of the source's frame that is picture."""
    estimate: Estimate
    """Of the whole title."""
    framing: Framing
    encoding: Encoding
    packaging: Packaging
    scan_seconds: float

    @property
    def content(self) -> str:
        return digest(self.source_sha256, self.segment_starts)

    @property
    def segments(self) -> list[range]:
        ends = [*self.segment_starts, len(self.schedule.sources)]
        return [range(*pair) for pair in pairwise(ends)]

    def stretch(self, segment: int) -> range:
        return stretches(self.segment_starts, self.cuts, len(self.schedule.sources))[segment]

    @property
    def start_s(self) -> Fraction:
        """The time that is zero in the output. MXF has none before its first frame."""
        first = self.schedule.times[0] * self.schedule.time_base
        return first if self.packaging.container == "mxf" else Fraction(0)

    def time_s(self, frame: int) -> float:
        """In the output."""
        return float(self.schedule.times[frame] * self.schedule.time_base - self.start_s)

    def is_damaged(self, picture: int) -> bool:
        """Whether it may hold, or be predicted from, a frame that the decoder had to mend."""
        return self.index.checksums[self.schedule.sources[picture]] is None

    def shots_within(self, pictures: range) -> list[range]:
        """The parts into which cuts divide `pictures`."""
        first, last = (bisect_right(self.cuts, end) for end in (pictures[0], pictures[-1]))
        ends = [pictures.start, *self.cuts[first:last], pictures.stop]
        return [range(*pair) for pair in pairwise(ends)]

    def with_context(self, pictures: range, before: int, after: int) -> range:
        """`pictures` and their neighbours, as far as no cut lies between."""
        end = len(self.schedule.sources)
        wider = range(max(0, pictures.start - before), min(end, pictures.stop + after))
        shots = [
            shot
            for shot in self.shots_within(wider)
            if shot.start < pictures.stop and pictures.start < shot.stop
        ]
        return range(shots[0].start, shots[-1].stop)
