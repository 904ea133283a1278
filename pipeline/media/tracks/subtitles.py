"""Subtitles, copied or converted to the container's own form of text."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import av
from av.container import OutputContainer
from av.stream import Stream
from av.subtitles.stream import SubtitleStream

from pipeline.media.clock import Timing
from pipeline.media.packaging import TEXT_SUBTITLES, Packaging
from pipeline.media.source import Packet, picture_stream
from pipeline.media.tracks.base import Track


class Subtitles(Track):
    def __init__(
        self,
        source: Stream,
        output: OutputContainer,
        packaging: Packaging,
        converted: bool,
        timing: Timing,
    ) -> None:
        assert isinstance(source, SubtitleStream)
        self._converted, decoder = converted, source.codec_context
        if converted:
            decoder.open()
            target = output.add_stream(
                TEXT_SUBTITLES[packaging.container], time_base=Fraction(1, 1000)
            )
            assert isinstance(target, SubtitleStream)
            target.codec_context.subtitle_header = decoder.subtitle_header
        else:
            target = output.add_stream_from_template(source, opaque=True)
            if source.name == "dvdsub" and not decoder.extradata:
                # Players would take their pictures to be on the larger frame's grid.
                picture = picture_stream(source.container)  # type: ignore[arg-type]
                target.codec_context.extradata = b"size: %dx%d\n" % (picture.width, picture.height)
        super().__init__(source, target, timing)

    def carry(self, packet: Packet) -> Iterator[Packet]:
        time_s, duration_s = self._time_s(packet), (packet.duration or 0) * packet.time_base
        if not self._converted:
            yield self._stamped(packet, time_s, duration_s)
            return
        with suppress(av.FFmpegError):
            if shown := self.source.codec_context.decode2(packet):  # type: ignore[attr-defined]
                text = self.target.codec_context.encode_subtitle(shown)  # type: ignore[attr-defined]
                duration_s = duration_s or Fraction(min(60_000, shown.end_display_time), 1000)
                text.is_keyframe = True
                yield self._stamped(text, time_s, duration_s)
