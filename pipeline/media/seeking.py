"""Finding frames again, in any container, without decoding all that comes before them."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BufferedIOBase
from itertools import chain, dropwhile
from typing import Literal

import av
from av.container import InputContainer
from pydantic import BaseModel

from pipeline.errors import BadSource
from pipeline.media.decoder import Decoder, Origin, key_crc
from pipeline.media.glance import Glancer
from pipeline.media.source import Packet, open_media

_ENTRY_SPACING = 8  # frames; in many codecs every frame is a keyframe
_RUN_UP_BYTES = 1 << 16  # for a parser to find its feet
_STREAMS = ("mpegts", "mpeg", "mpegvideo", "h264", "hevc", "m4v", "vc1")  # seekable by bytes

_Way = Literal["byte", "time", "read"]


class EntryPoint(BaseModel, frozen=True):
    """A keyframe, known by its packet: timestamps may be missing, or come round again."""

    frame: int
    origin: Origin
    has_twin: bool
    """Whether another keyframe has the same bytes, so that only position tells them apart."""

    def is_at(self, packet: Packet) -> bool:
        same_place = not self.has_twin or packet.pos == self.origin.position
        return same_place and key_crc(packet) == self.origin.key_crc


class FrameIndex(BaseModel, frozen=True):
    entries: list[EntryPoint]
    checksums: list[int | None]
    """Of each frame that the scan decoded, in the order shown.

    None where a decoder may have left part of a damaged frame as it found its memory.
    """

    @classmethod
    def of(
        cls, keyframes: Sequence[tuple[int, Origin]], checksums: list[int | None]
    ) -> "FrameIndex":
        copies, entries = Counter(origin.key_crc for _, origin in keyframes), list[EntryPoint]()
        for frame, origin in keyframes:
            if frame >= (entries[-1].frame if entries else 0) + _ENTRY_SPACING:
                has_twin = copies[origin.key_crc] > 1
                entries.append(EntryPoint(frame=frame, origin=origin, has_twin=has_twin))
        return cls(entries=entries, checksums=checksums)

    def entries_up_to(self, frame: int) -> int:
        return bisect_right(self.entries, frame, key=lambda entry: entry.frame)


def read_frames(
    reader: BufferedIOBase, index: FrameIndex, wanted: range
) -> Iterator[av.VideoFrame]:
    """Exactly the frames that the scan saw at those places.

    A keyframe is not always a clean start, so each frame is checked. Where one differs, an earlier
    keyframe is tried, and at last the start of the file.
    """
    position, glancer = wanted.start, Glancer()
    for back in (1, 2, 4, 16, len(index.entries) + 1):
        usable = index.entries_up_to(position) - back
        entry = index.entries[usable] if usable >= 0 else None
        for number, frame in enumerate(_frames_from(reader, entry), entry.frame if entry else 0):
            if number < position:
                continue
            if index.checksums[number] not in (None, glancer.checksum(frame)):
                break
            yield frame
            position += 1
            if position == wanted.stop:
                return
        if entry is None:
            break
    raise BadSource(f"frame {position} is no longer what the scan saw; has the file changed?")


def _frames_from(reader: BufferedIOBase, entry: EntryPoint | None) -> Iterator[av.VideoFrame]:
    ways: list[_Way] = ["read", "time", "byte"]
    while ways:
        with open_media(reader) as container:
            decoder = Decoder(container)
            if (way := ways.pop()) == "byte" and container.format.name not in _STREAMS:
                way = ways.pop()
            if entry is None:
                yield from decoder.frames()
                return
            if _seek(container, decoder, entry, way) and (packets := _reach(decoder, entry)):
                # The frames that lead an open group of pictures come out before its keyframe's.
                crc = entry.origin.key_crc
                yield from dropwhile(
                    lambda frame, crc=crc: getattr(frame.opaque, "key_crc", None) != crc,  # type: ignore[misc]
                    decoder.frames(packets),
                )
                return


def _seek(container: InputContainer, decoder: Decoder, entry: EntryPoint, way: _Way) -> bool:
    with suppress(av.FFmpegError):
        if way == "byte":
            place = max(0, entry.origin.position - _RUN_UP_BYTES)
            container.seek(place, unsupported_byte_offset=True)
            return True
        if way == "time" and entry.origin.stamp is not None:
            container.seek(entry.origin.stamp, stream=decoder.stream)
            return True
    return way == "read"


def _reach(decoder: Decoder, entry: EntryPoint) -> Iterator[Packet] | None:
    """The packets from the entry's on, unless the seek has gone past it."""
    packets = decoder.packets()
    for packet in packets:
        if entry.is_at(packet):
            return chain([packet], packets)
        if (packet.pos or 0) > entry.origin.position + _RUN_UP_BYTES:
            break
    return None
