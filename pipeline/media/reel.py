"""Reading a source from some place in it, with no scan."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from io import BufferedIOBase
from itertools import chain

import av
import torch
from av.container import InputContainer

from pipeline.errors import BadSource
from pipeline.media.decoder import Decoder
from pipeline.media.picture import Converter, to_picture
from pipeline.media.shape import ShapeFinder
from pipeline.media.source import Packet, open_media, read_packets
from pipeline.settings import Settings
from vsr.colour import Picture

_CPU = torch.device("cpu")
_LEADS_S = (0, 2, 15, 60)  # some formats land after the place that was asked for
SOUND_LAG_S = 2  # by which a file may hold sound ahead of its picture, or behind it


@dataclass(frozen=True)
class Span:
    start_s: float
    """From the file's start, as a player counts."""
    duration_s: float = float("inf")


class Reel:
    """A source that is open at some place. `frames` goes on from there."""

    def __init__(
        self,
        reader: BufferedIOBase,
        container: InputContainer,
        settings: Settings,
        near_s: float,
        threads: int,
    ) -> None:
        self.container, self._decoder = container, Decoder(container, threads)
        self.stream = self._decoder.stream
        self.rate = self.stream.guessed_rate or Fraction(25)
        self.origin_s = (container.start_time or 0) / av.time_base
        self.shape = ShapeFinder(reader, container, self._decoder, settings)
        self.sound: deque[Packet] = deque(maxlen=100_000)
        self.packets = 0
        self._is_from_start = near_s <= 0
        if near_s > 0:
            with suppress(av.FFmpegError):
                container.seek(round((self.origin_s + near_s) * av.time_base))
        timed = self._timed(self._decoder.frames(self.picture_packets()))
        self.first = next(timed, None)
        self.frames = chain([self.first] if self.first else [], timed)
        if self.first:
            self.shape.add(self.first[1])

    def picture_packets(self) -> Iterator[Packet]:
        """The sound that lies between them is put by."""
        streams = [self.stream, *self.container.streams.audio[:1]]
        for packet in read_packets(self.container, streams):
            if packet.stream is self.stream:
                self.packets += 1
                yield packet
            else:
                self.sound.append(packet)

    def within(self, span: Span) -> Iterator[tuple[float, av.VideoFrame]]:
        """A frame that is held on screen into the span counts too, from the span's start."""
        # Times are rounded, so a frame that is due at either end may be stamped just before it.
        start_s, end_s = (own - 0.002 for own in (span.start_s, span.start_s + span.duration_s))
        held = None
        for time_s, frame in self.frames:
            if time_s < start_s:
                held = frame
                continue
            if held is not None and time_s - start_s > 2 / self.rate:
                yield span.start_s, held
            if time_s >= end_s:
                return
            held = None
            yield time_s, frame

    def picture(self, frame: av.VideoFrame) -> Picture:
        return to_picture(
            Converter(self.shape.picture).planes_by_field(frame), self.shape.picture, _CPU
        )

    def _timed(self, frames: Iterator[av.VideoFrame]) -> Iterator[tuple[float, av.VideoFrame]]:
        """A stamp that is missing, or does not rise, follows on from the one before."""
        latest, step, shift = None, 1 / float(self.rate), -self.origin_s
        for frame in frames:
            if frame.pts is None and latest is None and not self._is_from_start:
                return
            due = 0.0 if latest is None else latest + step
            if frame.pts is not None and latest is not None and frame.time + shift <= latest:
                shift = due - frame.time
            latest = due if frame.pts is None else frame.time + shift
            yield latest, frame


@contextmanager
def open_reel(
    reader: BufferedIOBase,
    settings: Settings,
    at_s: float = 0,
    exact: bool = False,
    threads: int = 1,
) -> Iterator[Reel]:
    """At a keyframe near `at_s`; if `exact`, at one that is not after it."""
    for lead_s in (*_LEADS_S, at_s):
        near_s = at_s - lead_s - SOUND_LAG_S * exact
        with open_media(reader) as container:
            reel = Reel(reader, container, settings, near_s, threads)
            if reel.first and (near_s <= 0 or not exact or reel.first[0] <= at_s):
                yield reel
                return
        if near_s <= 0:
            break
    raise BadSource("none of its video can be decoded")
