"""Cutting a stretch out of a source, without reading the rest, into a lossless file of its own."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from io import BufferedIOBase
from itertools import chain, islice
from pathlib import Path

import av
from av.container import OutputContainer

from pipeline.errors import BadSource
from pipeline.media import matroska
from pipeline.media.encode import Encoding, add_encoder, describe_frame
from pipeline.media.geometry import Box
from pipeline.media.picture import to_frame
from pipeline.media.reel import SOUND_LAG_S, Reel, Span, open_reel
from pipeline.media.stills import cropped
from pipeline.settings import Settings

_TICK = Fraction(1, 1000)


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
        frames = reel.within(span)
        if (first := next(frames, None)) is None:
            raise BadSource(f"has no frame to start an excerpt with at {span.start_s:g} s")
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
                started = time.thread_time()
                if (timed := next(frames, None)) is None:
                    break
                decode_s += (time.thread_time() - started) * bool(times)
                times.append(timed[0])
                frame = describe_frame(
                    to_frame(cropped(reel.picture(timed[1]), box, source), form), form
                )
                frame.pts, frame.time_base = round((times[-1] - times[0]) / _TICK), _TICK
                output.mux(video.encode(frame))
                carry_sound(times[0], times[-1])
            output.mux(video.encode(None))
            for _ in islice(reel.picture_packets(), round(SOUND_LAG_S * reel.rate) * with_sound):
                pass
            carry_sound(times[0], times[-1] + 1 / float(reel.rate))
            for track in output.streams.audio:
                output.mux(track.encode(None))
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
                            sound.pts, sound.time_base = (
                                round(since_s * 48_000),
                                Fraction(1, 48_000),
                            )
                            output.mux(target.encode(sound))

    return carry
