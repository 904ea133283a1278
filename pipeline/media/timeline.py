"""When each frame is shown, and how to find it again."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from fractions import Fraction
from io import BufferedIOBase
from itertools import pairwise
from statistics import median_low

import av
import numpy as np
from pydantic import BaseModel

from pipeline.errors import BadSource
from pipeline.media.source import Decoder, open_media
from pipeline.media.thumbnails import Thumbnailer, checksum

_MAX_REORDER = 16


class Timeline(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    """What a scan saw of each frame, in the order shown."""

    time_base: Fraction
    times: list[int]
    """Rising, with one more than there are frames: the end of the last."""
    keyframes: list[int]
    checksums: list[int]
    thumbnails: bytes

    @property
    def frames(self) -> int:
        return len(self.checksums)

    @property
    def duration_s(self) -> Fraction:
        return (self.times[-1] - self.times[0]) * self.time_base

    @property
    def rate(self) -> Fraction:
        """The average frame rate, within what Matroska's milliseconds can tell apart."""
        return min(
            Fraction(500),
            (self.frames / self.duration_s).limit_denominator(1001) or Fraction(1, 1001),
        )


def rising_times(stamps: Sequence[int | None], last_duration: int, usual_step: int) -> list[int]:
    """`Timeline.times` from the frames' own timestamps, which may be missing or out of order."""
    known = [stamp for stamp in stamps if stamp is not None]
    if len(known) == len(stamps):
        order = np.argsort(known, kind="stable")
        # Containers that store no presentation times hand them out in decoding order.
        if np.abs(order - np.arange(len(order))).max() <= _MAX_REORDER:
            stamps = sorted(known)
    steps = [b - a for a, b in pairwise(stamps) if a is not None and b is not None and b > a]
    step = median_low(steps) if steps else usual_step

    leading_gap = next((index for index, stamp in enumerate(stamps) if stamp is not None), 0)
    times, offset = [(stamps[leading_gap] or 0) - leading_gap * step], 0
    for stamp in stamps[1:]:
        if stamp is not None and stamp + offset < times[-1] - _MAX_REORDER * step:
            offset = times[-1] + step - stamp  # the clock was reset
        if stamp is None:
            times.append(times[-1] + step)
        elif stamp + offset <= times[-1]:
            times.append(times[-1] + max(1, step // 8))
        else:
            times.append(stamp + offset)
    return [*times, times[-1] + (last_duration or step)]


def read_frames(
    reader: BufferedIOBase, timeline: Timeline, wanted: range
) -> Iterator[av.VideoFrame]:
    """Exactly the frames that the scan saw at those places.

    Seeking is not exact in every container, so each frame is checked. Where a seek goes astray, an
    earlier one is tried, and at last the start of the file.
    """
    position = wanted.start
    for keyframes_back in (1, 3, len(timeline.keyframes) + 1):
        usable = bisect_right(timeline.keyframes, position) - keyframes_back
        start = timeline.keyframes[usable] if usable >= 0 else 0
        for index, frame in _numbered_frames(reader, timeline, start, position):
            if index == position:
                yield frame
                position += 1
                if position == wanted.stop:
                    return
    raise BadSource(f"frame {position} is no longer what the scan saw; has the file changed?")


def _numbered_frames(
    reader: BufferedIOBase, timeline: Timeline, keyframe: int, needed: int
) -> Iterator[tuple[int, av.VideoFrame]]:
    """Frames from about `keyframe` on, for as long as `needed` and those after it can be had."""
    with open_media(reader) as container:
        decoder, thumbnail = Decoder(container), Thumbnailer()
        index = None if keyframe else 0
        if keyframe:
            try:
                container.seek(timeline.times[keyframe], stream=decoder.stream)
            except av.FFmpegError:
                return
        checksums = np.array(timeline.checksums)
        for decoded, frame in enumerate(decoder.frames()):
            if index is None:
                alike = np.flatnonzero(checksums == checksum(thumbnail(frame))).tolist()
                if len(alike) > 1:
                    alike = [place for place in alike if timeline.times[place] == frame.pts]
                if not alike:
                    if decoded > needed - keyframe + _MAX_REORDER:
                        return
                    continue
                if (index := alike[0]) > needed:
                    return
            if index >= needed and checksum(thumbnail(frame)) != checksums[index]:
                return
            yield index, frame
            index += 1
