"""Writing into a Matroska header what PyAV cannot hand to any muxer."""

import io
import math
import struct
import zlib
from collections.abc import Callable, Iterator
from fractions import Fraction

from pipeline.media.geometry import Box
from pipeline.media.hdr import Hdr10

_SEGMENT, _TRACKS, _TRACK, _VIDEO = b"\x18\x53\x80\x67", b"\x16\x54\xae\x6b", b"\xae", b"\xe0"
_WIDTH, _HEIGHT, _UNIT, _RATIO = b"\x54\xb0", b"\x54\xba", b"\x54\xb2", b"\x03"
_CROP_BOTTOM, _CROP_TOP, _CROP_LEFT, _CROP_RIGHT = (
    b"\x54\xaa",
    b"\x54\xbb",
    b"\x54\xcc",
    b"\x54\xdd",
)
_COLOUR, _MAX_CLL, _MAX_FALL, _MASTERING = b"\x55\xb0", b"\x55\xbc", b"\x55\xbd", b"\x55\xd0"
_CRC, _VOID, _SEEK_HEAD, _UNKNOWN_SIZE = b"\xbf", b"\xec", b"\x11\x4d\x9b\x74", b"\xff"
_CODEC_DELAY = b"\x56\xaa"
_TEMPLATE_BYTES = 8 << 20

_Change = Callable[[dict[bytes, bytes]], dict[bytes, bytes]]


def set_display_aspect(file: io.BufferedIOBase, aspect: Fraction) -> None:
    """Set it for the file's one video track; FFV1 and ProRes streams carry none of their own.

    The muxer leaves padding in the track's header, so the ratio fits without moving anything else.
    """
    aspect = aspect.limit_denominator(0xFFFF // math.ceil(aspect))
    display = {
        _WIDTH: aspect.numerator.to_bytes(2),
        _HEIGHT: aspect.denominator.to_bytes(2),
        _UNIT: _RATIO,
    }
    file.seek(0)
    size = _find_tracks(file)[1]
    tracks = _changed(file.read(size), _VIDEO, lambda video: video | display)
    spare = size - len(tracks) - len(_element(_CRC, bytes(4)))
    tracks += _VOID + (0x4000 | spare - 3).to_bytes(2) + bytes(spare - 3)
    file.seek(-size, io.SEEK_CUR)
    file.write(_element(_CRC, zlib.crc32(tracks).to_bytes(4, "little")) + tracks)


def template(segment: io.BufferedIOBase, hdr: Hdr10, frame: Box, aperture: Box) -> io.BytesIO:
    """The start of a segment, with HDR10 metadata and a crop in its header.

    A stream that is made from this as its template hands both to any muxer.
    """
    colour = dict(
        zip((_MAX_CLL, _MAX_FALL), (n.to_bytes(4) for n in hdr.light or ()), strict=False)
    )
    if hdr.mastering:
        names = (bytes([0x55, 0xD1 + place]) for place in range(10))
        values = (struct.pack(">d", value) for value in hdr.mastering)
        colour[_MASTERING] = _joined(dict(zip(names, values, strict=True)))
    margins = {
        _CROP_TOP: aperture.top,
        _CROP_LEFT: aperture.left,
        _CROP_BOTTOM: frame.bottom - aperture.bottom,
        _CROP_RIGHT: frame.right - aperture.right,
    }

    def described(video: dict[bytes, bytes]) -> dict[bytes, bytes]:
        crop = {name: margin.to_bytes(2) for name, margin in margins.items() if margin}
        return video | crop | {_COLOUR: _joined(dict(_children(video.get(_COLOUR, b""))) | colour)}

    return _rewritten(segment, _VIDEO, described)


def with_delay(file: io.BufferedIOBase, delay_s: Fraction) -> io.BytesIO:
    """Likewise, for the samples that a decoder of its one track is to drop at the start."""
    delay = {_CODEC_DELAY: round(delay_s * 10**9).to_bytes(8)}
    return _rewritten(file, _TRACK, lambda track: track | delay)


def _rewritten(file: io.BufferedIOBase, part: bytes, change: _Change) -> io.BytesIO:
    file.seek(0)
    before, size = _find_tracks(file)
    tracks = _element(_TRACKS, _changed(file.read(size), part, change))
    return io.BytesIO(before + tracks + file.read(_TEMPLATE_BYTES))


def _find_tracks(file: io.BufferedIOBase) -> tuple[bytes, int]:
    """Move to the tracks' content. Returns what came before, less all offsets, and their size."""
    before = b""
    while True:
        name, size = _header(file)
        if name == _TRACKS:
            return before, size
        if name == _SEGMENT:
            before += _SEGMENT + _UNKNOWN_SIZE
        else:
            element = _element(name, file.read(size))
            before += element * (name != _SEEK_HEAD)


def _changed(content: bytes, part: bytes, change: _Change) -> bytes:
    pieces = []
    for name, inner in _children(content):
        if name == part:
            inner = _joined(change(dict(_children(inner))))
        elif name == _TRACK:
            inner = _changed(inner, part, change)
        pieces.append(_element(name, inner))
    return b"".join(pieces)


def _children(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Less checksums and padding."""
    reader = io.BytesIO(content)
    while reader.tell() < len(content):
        name, size = _header(reader)
        inner = reader.read(size)
        if name not in (_CRC, _VOID):
            yield name, inner


def _header(reader: io.BufferedIOBase) -> tuple[bytes, int]:
    def number() -> bytes:
        first = reader.read(1)
        return first + reader.read(8 - first[0].bit_length())  # leading zeros count the bytes

    name, size = number(), number()
    return name, int.from_bytes(size) ^ 1 << 7 * len(size)


def _joined(elements: dict[bytes, bytes]) -> bytes:
    return b"".join(_element(name, content) for name, content in elements.items())


def _element(name: bytes, content: bytes) -> bytes:
    length = -(-(len(content) + 1).bit_length() // 7)
    return name + (len(content) | 1 << 7 * length).to_bytes(length) + content
