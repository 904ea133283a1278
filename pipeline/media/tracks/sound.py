"""Sound, copied or decoded to PCM."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from fractions import Fraction

import av
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer
from av.stream import Stream

from pipeline.media import matroska
from pipeline.media.clock import Timing
from pipeline.media.packaging import MXF_SAMPLE_RATE, Packaging
from pipeline.media.source import Packet, open_media
from pipeline.media.tracks.base import Track

_LEAST_GAP_S = Fraction(1, 50)


class Sound(Track):
    def __init__(
        self,
        source: Stream,
        output: OutputContainer,
        packaging: Packaging,
        converted: bool,
        timing: Timing,
    ) -> None:
        assert isinstance(source, av.AudioStream)
        self._converted, self._filter = converted, None
        self._is_mxf = packaging.container == "mxf"
        if converted:
            codec = "pcm_s16le" if source.format and source.format.bits <= 16 else "pcm_s24le"
            rate = MXF_SAMPLE_RATE if self._is_mxf else source.rate
            target = output.add_stream(codec, rate, layout=source.layout)
        else:
            hidden = packaging.run_ins.get(source.index) if packaging.container == "mkv" else None
            with _with_run_in(source, hidden) if hidden else nullcontext(source) as template:
                target = output.add_stream_from_template(template, opaque=True)
            if source.name == "aac" and not source.codec_context.extradata:
                # Muxers would do this unseen, and the track's hash would not match.
                self._filter = BitStreamFilterContext("aac_adtstoasc", source)
        assert isinstance(target, av.AudioStream)
        super().__init__(source, target, timing)
        self._encoder = target
        # Outside Matroska, PCM has no timestamps: it is only counted, from the start.
        self._counted = packaging.container != "mkv" and str(target.name).startswith("pcm_s")
        self._due_s: Fraction | None = Fraction(0) if self._is_mxf else None
        self._end_s, self._started = timing.end_s, False
        self._resamplers: dict[tuple[object, ...], av.AudioResampler] = {}

    def carry(self, packet: Packet) -> Iterator[Packet]:
        # An edit list's cuts are not played. Its run-in is, unheard, by the decoder.
        if packet.is_discard and self._started:
            return
        self._started = self._started or not packet.is_discard
        stamp, time_s = packet.pts, self._time_s(packet)
        duration_s = (packet.duration or 0) * packet.time_base
        with suppress(av.FFmpegError):  # the scan has counted the damage
            if not self._converted:
                for piece in self._filter.filter(packet) if self._filter else [packet]:
                    yield from self._placed(piece, time_s, duration_s)
                return
            for frame in packet.decode():
                assert isinstance(frame, av.AudioFrame)
                # A decoder drops its run-in, and moves the frame's time by as much.
                if stamp is not None and frame.pts is not None:
                    time_s, stamp = time_s + (frame.pts - stamp) * packet.time_base, None
                elif not self._counted and self._latest is None:
                    time_s = Fraction(0)  # where FFmpeg plays sound that has no time yet
                for piece in self._as_pcm(frame):
                    duration_s = Fraction(piece.size // self._sample_bytes, self._encoder.rate)
                    yield from self._placed(piece, time_s, duration_s)
                    time_s += duration_s

    @property
    def _sample_bytes(self) -> int:
        bits = int("".join(filter(str.isdigit, str(self._encoder.name))))
        return bits // 8 * self._encoder.channels

    def _as_pcm(self, frame: av.AudioFrame) -> Iterable[Packet]:
        """Broadcast sound changes its layout midway, which a resampler does not take."""
        encoder, form = self._encoder, (frame.format.name, frame.layout.name, frame.rate)
        if form not in self._resamplers:
            self._resamplers[form] = av.AudioResampler(encoder.format, encoder.layout, encoder.rate)
        frame.pts = None
        for resampled in self._resamplers[form].resample(frame):
            resampled.pts = None
            yield from encoder.encode(resampled)

    def _placed(self, packet: Packet, time_s: Fraction, duration_s: Fraction) -> Iterator[Packet]:
        if not self._counted:
            yield self._stamped(packet, time_s, duration_s)
            return
        rate, sample_bytes = self._encoder.rate, self._sample_bytes
        samples = bytes(packet)[: packet.size // sample_bytes * sample_bytes]
        if self._is_mxf and time_s < 0:
            samples = samples[round(-time_s * rate) * sample_bytes :]
        self._due_s = time_s if self._due_s is None else self._due_s
        if time_s - self._due_s >= _LEAST_GAP_S:
            yield from self._silence_until(time_s)
        yield from self._appended(samples)

    def finish(self) -> Iterator[Packet]:
        """In MXF, sound lasts exactly as long as the picture."""
        return self._silence_until(self._end_s) if self._is_mxf else iter(())

    def _silence_until(self, time_s: Fraction) -> Iterator[Packet]:
        rate = self._encoder.rate
        samples = round((time_s - (self._due_s or 0)) * rate)
        for first in range(0, samples, rate):
            yield from self._appended(bytes(min(rate, samples - first) * self._sample_bytes))

    def _appended(self, samples: bytes) -> Iterator[Packet]:
        rate, due_s = self._encoder.rate, self._due_s or Fraction(0)
        if self._is_mxf:
            samples = samples[: max(0, round((self._end_s - due_s) * rate)) * self._sample_bytes]
        if samples:
            packet = av.Packet(samples)
            packet.is_keyframe = True
            self._due_s = due_s + Fraction(len(samples) // self._sample_bytes, rate)
            yield self._stamped(packet, due_s, self._due_s - due_s)


@contextmanager
def _with_run_in(sound: av.AudioStream, samples: int) -> Iterator[av.AudioStream]:
    """The same stream, stating that its first samples are not to be heard.

    MP4 says so in an edit list, which Matroska does not have.
    """
    header = io.BytesIO()
    with av.open(header, "w", format="matroska") as empty:
        packet = av.Packet(b"\0")
        packet.stream, packet.pts = empty.add_stream_from_template(sound, opaque=True), 0
        empty.mux(packet)
    with open_media(matroska.with_delay(header, Fraction(samples, sound.rate))) as template:
        yield template.streams.audio[0]
