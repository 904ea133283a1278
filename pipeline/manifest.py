"""What a scan learns of a title. Every later stage plans from this, never from a header."""

from bisect import bisect_right
from itertools import pairwise

from pydantic import BaseModel

from pipeline.media.encode import Encoding
from pipeline.media.framing import Framing
from pipeline.media.picture import PictureFormat
from pipeline.media.timeline import Timeline
from pipeline.media.tracks import Packaging
from vsr.degradation.model import Estimate


class Manifest(BaseModel, frozen=True):
    source_sha256: str
    picture: PictureFormat
    timeline: Timeline
    damaged_packets: int
    cuts: list[int]
    """The first frame of each shot."""
    segment_starts: list[int]
    estimate: Estimate
    """Of the whole title."""
    framing: Framing
    encoding: Encoding
    packaging: Packaging
    scan_seconds: float

    @property
    def segments(self) -> list[range]:
        return [range(*ends) for ends in pairwise([*self.segment_starts, self.timeline.frames])]

    def shots_within(self, frames: range) -> list[range]:
        """The parts into which cuts divide `frames`."""
        first, last = (bisect_right(self.cuts, end) for end in (frames[0], frames[-1]))
        ends = [frames.start, *self.cuts[first:last], frames.stop]
        return [range(*pair) for pair in pairwise(ends)]

    def with_context(self, frames: range, before: int, after: int) -> range:
        """`frames` and their neighbours, as far as no cut lies between."""
        wider = range(max(0, frames.start - before), min(self.timeline.frames, frames.stop + after))
        shots = [
            shot
            for shot in self.shots_within(wider)
            if shot.start < frames.stop and frames.start < shot.stop
        ]
        return range(shots[0].start, shots[-1].stop)
