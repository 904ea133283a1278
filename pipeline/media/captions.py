"""Closed captions (CEA-608 and CEA-708) that travel inside the video, as ATSC A/53 has them."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction

import av

from pipeline.media.clock import Clock
from pipeline.media.schedule import Schedule

_PADDING, _NOTHING = b"\xfa\x00\x00", b"\x80\x80"
_TRIPLETS_PER_S, _MOST_TRIPLETS = 600, 31
_NAL_HEADERS = {"h264": b"\x06", "hevc": b"\x4e\x01"}
CARRYING_CODECS = ("x264", "x265", "nvenc")


def caption_data(frame: av.VideoFrame) -> bytes:
    """A frame's triplets, less those that are marked as not valid."""
    data = frame.side_data.get("A53_CC")
    return b"".join(t for t in _triplets(bytes(data)) if t[0] & 4) if data else b""


def retime_captions(
    captions: Mapping[int, bytes], clock: Clock, schedule: Schedule
) -> dict[int, bytes]:
    """From the source's frames to the output's, in order, and spread evenly over each frame."""
    if all(t[1:] == _NOTHING for data in captions.values() for t in _triplets(data)):
        return {}
    line_21, digital = defaultdict[int, bytes](bytes), defaultdict[int, bytes](bytes)
    ticks = clock.time_base / schedule.time_base
    for frame, data in captions.items():
        start, stop = clock.times[frame : frame + 2]
        for moved, is_digital in ((line_21, False), (digital, True)):
            own = [triplet for triplet in _triplets(data) if bool(triplet[0] & 2) == is_digital]
            for place, triplet in enumerate(own):
                time = (start + Fraction(2 * place + 1, 2 * len(own)) * (stop - start)) * ticks
                shown = bisect_right(schedule.times, time) - 1
                moved[min(schedule.frames - 1, max(0, shown))] += triplet
    return {frame: line_21[frame] + digital[frame] for frame in sorted({*line_21, *digital})}


def caption_units(data: bytes, codec: str, rate: Fraction) -> bytes:
    """SEI units to put in front of a frame's packet, each after its length in four bytes."""
    triplets = _triplets(data)
    triplets += [_PADDING] * (min(_MOST_TRIPLETS, round(_TRIPLETS_PER_S / rate)) - len(triplets))
    units = b""
    for first in range(0, len(triplets), _MOST_TRIPLETS):
        some = triplets[first : first + _MOST_TRIPLETS]
        payload = b"\xb5\x00\x31GA94\x03%c\xff%b\xff" % (0x40 | len(some), b"".join(some))
        message = b"\x04%c%b\x80" % (len(payload), payload)
        unit = _NAL_HEADERS[codec] + re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\x00\x00\x03", message)
        units += len(unit).to_bytes(4) + unit
    return units


def _triplets(data: bytes) -> list[bytes]:
    return [data[start : start + 3] for start in range(0, len(data) - 2, 3)]
