"""What every carried track has: a clock, tags and a hash."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction

from av.stream import Stream

from pipeline.media.clock import Timing, track_clock
from pipeline.media.source import Packet
from pipeline.media.tags import lasting_tags

_NO_TEXT = b"\0\0"  # what MP4 puts between subtitles


class TrackHash:
    """Of a track's bytes in order, however a container divides them into packets."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, packet: Packet) -> None:
        if packet.stream.type != "subtitle" or bytes(packet) != _NO_TEXT:
            self._hash.update(packet)

    def __str__(self) -> str:
        return self._hash.hexdigest()


class Track(ABC):
    def __init__(self, source: Stream, target: Stream, timing: Timing) -> None:
        self.source, self.target, self.hash = source, target, TrackHash()
        self._time_s = track_clock(timing)
        self._latest: int | None = None
        target.metadata.update(lasting_tags(source.metadata))
        target.disposition = source.disposition

    @abstractmethod
    def carry(self, packet: Packet) -> Iterator[Packet]:
        """What to write for a packet of the source."""

    def finish(self) -> Iterator[Packet]:
        return iter(())

    def _stamped(self, packet: Packet, time_s: Fraction, duration_s: Fraction) -> Packet:
        time_base = self.target.time_base
        assert time_base is not None
        tick = round(time_s / time_base)
        self._latest = tick if self._latest is None else max(tick, self._latest + 1)
        packet.stream, packet.time_base = self.target, time_base
        packet.pts = packet.dts = self._latest
        packet.duration = round(duration_s / time_base)
        self.hash.add(packet)
        return packet
