"""Cutting a stretch out of a source, without reading the rest, into a lossless file of its own."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from io import BufferedIOBase
from itertools import chain, dropwhile, islice, takewhile
from pathlib import Path

import av
import torch
from av.container import InputContainer, OutputContainer

from pipeline.errors import BadSource
from pipeline.media import matroska
from pipeline.media.decoder import Decoder
from pipeline.media.encode import Encoding, add_encoder, describe_frame
from pipeline.media.geometry import Box
from pipeline.media.picture import Converter, to_frame, to_picture
from pipeline.media.shape import ShapeFinder
from pipeline.media.source import Packet, open_media, read_packets
from pipeline.media.stills import cropped
from pipeline.settings import Settings
from vsr.colour import Picture

_CPU, _TICK = torch.device("cpu"), Fraction(1, 1000)
_LEADS_S = (0, 2, 15, 60)  # some formats land after the place that was asked for
_SOUND_LAG_S = 2  # by which a file may hold sound ahead of its picture, or behind it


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
                yield packet
            else:
                self.sound.append(packet)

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
        near_s = at_s - lead_s - _SOUND_LAG_S * exact
        with open_media(reader) as container:
            reel = Reel(reader, container, settings, near_s, threads)
            if reel.first and (near_s <= 0 or not exact or reel.first[0] <= at_s):
                yield reel
                return
        if near_s <= 0:
            break
    raise BadSource("none of its video can be decoded")


@dataclass(frozen=True)
class Excerpt:
    path: Path
    settings: Settings
    """With which upscaling it gives what the source would."""
    start_s: float
    frames: int
    decode_s: float
    """The processor time that its frames took to decode, from the source."""


def cut_span(reader: BufferedIOBase, settings: Settings, span: Span, path: Path) -> Excerpt:
    """With the first sound track."""
    with open_reel(reader, settings, span.start_s, exact=True, threads=0) as reel:
        # Times are rounded, so a frame that is due at either end may be stamped just before it.
        start_s, end_s = (own - 0.002 for own in (span.start_s, span.start_s + span.duration_s))
        frames = takewhile(
            lambda own: own[0] < end_s, dropwhile(lambda own: own[0] < start_s, reel.frames)
        )
        if (first := next(frames, None)) is None:
            raise BadSource(f"has no frame in {span.duration_s:g} s from {span.start_s:g} s")
        return _write(reel, settings, chain([first], frames), path, None, with_sound=True)


def cut_sample(reel: Reel, settings: Settings, frames: int, window: Box, path: Path) -> Excerpt:
    """So many `frames` from where the reel is, and of them only the `window`."""
    return _write(reel, settings, islice(reel.frames, frames), path, window, with_sound=False)


def _write(
    reel: Reel,
    settings: Settings,
    frames: Iterator[tuple[float, av.VideoFrame]],
    path: Path,
    window: Box | None,
    with_sound: bool,
) -> Excerpt:
    source, shown = reel.shape.picture, reel.shape.shown
    box = window or Box.whole(source.height, source.width)
    form = source.model_copy(update=dict(zip(("height", "width"), box.size, strict=True)))
    times, decode_s = list[float](), 0.0
    with path.open("w+b") as file:
        with av.open(file, "w", format="matroska") as output:
            video = add_encoder(
                output, Encoding(codec="ffv1", crf=None, picture=form, rate=reel.rate), 0
            )
            video.codec_context.time_base = _TICK
            video.set_display_matrix(form.display_matrix)
            carry_sound = (
                _sound_carrier(reel, output) if with_sound else lambda start_s, end_s: None
            )
            while True:
                started = time.process_time()
                if (timed := next(frames, None)) is None:
                    break
                decode_s += (time.process_time() - started) * bool(times)
                times.append(timed[0])
                frame = describe_frame(
                    to_frame(cropped(reel.picture(timed[1]), box, source), form), form
                )
                frame.pts, frame.time_base = round((times[-1] - times[0]) / _TICK), _TICK
                output.mux(video.encode(frame))
                carry_sound(times[0], times[-1])
            output.mux(video.encode(None))
            for _ in islice(reel.picture_packets(), round(_SOUND_LAG_S * reel.rate) * with_sound):
                pass
            carry_sound(times[0], times[-1] + 1 / float(reel.rate))
        matroska.set_display_aspect(file, form.pixel_aspect * form.width / form.height)
    changes: dict[str, object] = {"aspect": None, "crop": None}
    if window:
        changes |= {"scale": reel.shape.output(reel.rate)[0].scale, "height": None, "size": None}
    elif shown != box:
        changes["crop"] = "{1}:{0}:{2}:{3}".format(*shown.size, shown.left, shown.top)
    return Excerpt(path, settings.model_copy(update=changes), times[0], len(times), decode_s)


def _sound_carrier(reel: Reel, output: OutputContainer) -> Callable[[float, float], None]:
    """Gives a function that writes the sound that has been read, between two times, as AAC."""
    track = next(iter(reel.container.streams.audio), None)
    if track is None or not track.codec_context or not track.rate:
        return lambda start_s, end_s: None
    target = output.add_stream("aac", 48_000, layout="stereo" if track.channels > 1 else "mono")
    target.bit_rate = 256_000
    resampler = av.AudioResampler("fltp", target.layout, 48_000)

    def carry(start_s: float, end_s: float) -> None:
        while (
            reel.sound
            and (reel.sound[0].pts or 0) * reel.sound[0].time_base - reel.origin_s < end_s
        ):
            with suppress(av.FFmpegError, ValueError):
                for decoded in track.decode(reel.sound.popleft()):
                    for sound in resampler.resample(decoded):
                        if (since_s := (sound.time or 0) - reel.origin_s - start_s) >= 0:
                            sound.pts = round(since_s * 48_000)
                            output.mux(target.encode(sound))

    return carry
