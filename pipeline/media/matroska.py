"""Writing a display aspect ratio into a finished Matroska file.

PyAV cannot hand the muxer one, and FFV1 and ProRes streams carry none of their own. The muxer
leaves padding in the header of a video track, so the ratio fits without moving anything else.
"""

import io
import math
import zlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

_SEGMENT, _TRACKS, _TRACK, _VIDEO = b"\x18\x53\x80\x67", b"\x16\x54\xae\x6b", b"\xae", b"\xe0"
_WIDTH, _HEIGHT, _UNIT, _RATIO = b"\x54\xb0", b"\x54\xba", b"\x54\xb2", b"\x03"
_CRC, _VOID = b"\xbf", b"\xec"


def set_display_aspect(path: Path, aspect: Fraction) -> None:
    """Set it for the file's one video track."""
    aspect = aspect.limit_denominator(0xFFFF // math.ceil(aspect))
    display = b"".join(
        _element(name, value)
        for name, value in (
            (_WIDTH, aspect.numerator.to_bytes(2)),
            (_HEIGHT, aspect.denominator.to_bytes(2)),
            (_UNIT, _RATIO),
        )
    )

    def rewritten(content: bytes) -> bytes:
        pieces = []
        for name, inner in _children(content):
            if name in (_TRACK, _VIDEO):
                pieces.append(_element(name, rewritten(inner) + display * (name == _VIDEO)))
            elif name not in (_WIDTH, _HEIGHT, _UNIT, _CRC, _VOID):
                pieces.append(_element(name, inner))
        return b"".join(pieces)

    with path.open("rb+") as file:
        name, size = _header(file)
        while name != _TRACKS:
            file.seek(0 if name == _SEGMENT else size, io.SEEK_CUR)
            name, size = _header(file)
        tracks = rewritten(file.read(size))
        spare = size - len(tracks) - len(_element(_CRC, bytes(4)))
        tracks += _VOID + (0x4000 | spare - 3).to_bytes(2) + bytes(spare - 3)
        file.seek(-size, io.SEEK_CUR)
        file.write(_element(_CRC, zlib.crc32(tracks).to_bytes(4, "little")) + tracks)


def _children(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    reader = io.BytesIO(content)
    while reader.tell() < len(content):
        name, size = _header(reader)
        yield name, reader.read(size)


def _header(reader: BinaryIO) -> tuple[bytes, int]:
    def number() -> bytes:
        first = reader.read(1)
        return first + reader.read(8 - first[0].bit_length())  # leading zeros count the bytes

    name, size = number(), number()
    return name, int.from_bytes(size) ^ 1 << 7 * len(size)


def _element(name: bytes, content: bytes) -> bytes:
    length = -(-(len(content) + 1).bit_length() // 7)
    return name + (len(content) | 1 << 7 * length).to_bytes(length) + content
