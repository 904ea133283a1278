"""Decoding what a player would show of a file's picture, and counting what it could not."""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import av
import av.logging
from av.container import InputContainer

from pipeline.media.source import PIXEL_CAP, Packet, check_size, picture_stream, read_packets

# FFmpeg's own decoders pass over WebM's alpha without a word.
_ALPHA_DECODERS: dict[str, Literal["libvpx", "libvpx-vp9"]] = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_OVERSIZE = re.compile(r"(?:Picture|Frame) size (\d+)x(\d+) exceeds")


@dataclass(frozen=True)
class Origin:
    """The packet that a frame came from. A decoded frame holds it as its `opaque`."""

    position: int
    """In bytes. Where the demuxer does not say, that of an earlier packet."""
    stamp: int | None
    key_crc: int | None
    """Of its bytes, if it is a keyframe."""


class Decoder:
    def __init__(self, container: InputContainer, threads: int = 1) -> None:
        """Only with one thread is all damage counted, and does each frame hold its `Origin`."""
        self._container = container
        self.stream = picture_stream(container)
        self.damaged_packets = 0
        self.is_mending = False
        """Whether the latest frames may hold, or be predicted from, a damaged one."""
        self.codec = self.stream.codec_context
        tags = {name.lower(): value for name, value in self.stream.metadata.items()}
        if tags.get("alpha_mode") == "1" and self.codec.name in _ALPHA_DECODERS:
            self.codec = av.CodecContext.create(_ALPHA_DECODERS[self.codec.name], "r")
            # Only the container holds these.
            self.codec.color_primaries = self.stream.color_primaries
            self.codec.color_trc = self.stream.color_trc
        self.codec.options, self.codec.copy_opaque = dict(PIXEL_CAP), threads == 1
        self.codec.thread_count, self.codec.thread_type = threads, "AUTO"

    def note_damage(self) -> None:
        self.damaged_packets += 1

    def packets(self) -> Iterator[Packet]:
        return read_packets(self._container, [self.stream], self.note_damage)

    def frames(self, packets: Iterable[Packet] | None = None) -> Iterator[av.VideoFrame]:
        position, started, clean_keyframes = 0, False, 0
        for packet in self.packets() if packets is None else packets:
            position = position if packet.pos is None else packet.pos
            stamp = packet.pts if packet.dts is None else packet.dts
            if self.codec.copy_opaque:
                packet.opaque = Origin(position, stamp, key_crc(packet))
            frames, sound = self._decode(packet)
            # A recording that starts between keyframes is not damaged.
            started = started or packet.is_keyframe or bool(frames)
            if started and not sound:
                self.damaged_packets += 1
                self.is_mending, clean_keyframes = True, 0
            else:
                # The frames that lead the first may still refer to those before it.
                clean_keyframes += packet.is_keyframe
                self.is_mending = self.is_mending and clean_keyframes < 2
            yield from frames
        frames, sound = self._decode(None)
        self.damaged_packets += not sound
        yield from frames

    def _decode(self, packet: Packet | None) -> tuple[list[av.VideoFrame], bool]:
        """The frames that are now ready, and whether all went well."""
        with av.logging.Capture() as log:
            try:
                frames, failed = self.codec.decode(packet), False
            except av.FFmpegError:
                frames, failed = [], True
        complaints = [message for level, _, message in log if level <= av.logging.ERROR]
        if oversize := _OVERSIZE.search("".join(complaints)):
            check_size(*map(int, oversize.groups()))
        return frames, not (failed or complaints or any(frame.is_corrupt for frame in frames))


def key_crc(packet: Packet) -> int | None:
    return zlib.crc32(packet) if packet.is_keyframe else None
