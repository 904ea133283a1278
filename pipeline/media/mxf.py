"""The display rectangle of an MXF file (SMPTE ST 377-1), which FFmpeg does not read."""

import struct
from fractions import Fraction
from io import BufferedIOBase

from pipeline.media.geometry import Box

_HEADER_BYTES = 4 << 20
_SET_KEY = bytes.fromhex("060e2b34025301010d010101010101")[:14]
_STORED_HEIGHT, _STORED_WIDTH, _LAYOUT, _ASPECT = 0x3202, 0x3203, 0x320C, 0x320E
_SAMPLED_X, _SAMPLED_Y, _HEIGHT, _WIDTH, _X, _Y = range(0x3206, 0x320C)
_FIELD_LAYOUTS = (1, 4)  # in these, heights count the lines of one field


def display_rectangle(
    reader: BufferedIOBase, height: int, width: int
) -> tuple[Box, Fraction | None] | None:
    """The part of a decoded frame that is meant to be shown, and its aspect ratio."""
    place = reader.tell()
    reader.seek(0)
    tags = _picture_descriptor(reader.read(_HEADER_BYTES))
    reader.seek(place)

    def number(tag: int) -> int:
        return int.from_bytes(tags.get(tag, b""), signed=True)

    fields = 2 if number(_LAYOUT) in _FIELD_LAYOUTS else 1
    # A decoder that gives another size has cropped already.
    if (number(_STORED_HEIGHT) * fields, number(_STORED_WIDTH)) != (height, width):
        return None
    top, left = (number(_SAMPLED_Y) + number(_Y)) * fields, number(_SAMPLED_X) + number(_X)
    box = Box(top, left, top + number(_HEIGHT) * fields, left + number(_WIDTH))
    across, down = struct.unpack(">2i", tags.get(_ASPECT, b"").ljust(8, b"\0")[:8])
    return box, Fraction(across, down) if across > 0 and down > 0 else None


def _picture_descriptor(header: bytes) -> dict[int, bytes]:
    """The tags of the first set that has a stored width."""
    for rest in header.split(_SET_KEY)[1:]:
        first = int.from_bytes(rest[2:3])
        start = 3 + (first - 0x80 if first > 0x80 else 0)
        content = rest[start : start + (int.from_bytes(rest[3:start]) if start > 3 else first)]
        tags = {}
        while len(content) >= 4:
            tag, length = struct.unpack(">2H", content[:4])
            tags[tag], content = content[4 : 4 + length], content[4 + length :]
        if _STORED_WIDTH in tags:
            return tags
    return {}
