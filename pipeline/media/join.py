"""Joining segments and a source's other tracks into one file, without encoding again."""

import heapq
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from pipeline.errors import BadOutput
from pipeline.manifest import Manifest
from pipeline.media.encode import describe_picture
from pipeline.media.matroska import set_display_aspect
from pipeline.media.signature import sign
from pipeline.media.source import open_media, picture_stream
from pipeline.media.tracks import MUXERS, TrackCopier

_REORDER_DELAY = {"x264": 2, "x265": 2}  # frames by which decoding may have to run ahead
_MUXER_OPTIONS = {
    ".mp4": {"movflags": "+faststart"},
    ".mov": {},
    ".mkv": {"avoid_negative_ts": "disabled"},
}
# Tags about the old stream's bytes, which would be false of the new one's.
_STALE_TAGS = (
    "bps",
    "duration",
    "number_of_",
    "_statistics_",
    "encoder",
    "alpha_mode",
    "vendor_id",
)


def join(
    path: Path, source_reader: BufferedIOBase, parts: Iterator[InputContainer], manifest: Manifest
) -> None:
    packaging, encoding = manifest.packaging, manifest.encoding
    muxer, options = MUXERS[packaging.suffix], _MUXER_OPTIONS[packaging.suffix]
    with (
        open_media(source_reader) as source,
        av.open(f"file:{path}", "w", format=muxer, container_options=options) as output,
    ):
        first, original = next(parts), picture_stream(source)
        video = output.add_stream_from_template(first.streams.video[0], opaque=True)
        video.time_base = manifest.timeline.time_base
        video.codec_context.framerate = encoding.rate
        describe_picture(video.codec_context, encoding.picture)
        video.set_display_matrix(encoding.picture.display_matrix)
        if encoding.codec == "x265" and muxer != "matroska":
            video.codec_context.codec_tag = "hvc1"  # the only tag that Apple's players take
        video.disposition = original.disposition
        for name, value in original.metadata.items():
            if not name.lower().startswith(_STALE_TAGS):
                video.metadata[name] = value
        sign(video)
        output.metadata.update(source.metadata)
        output.set_chapters(source.chapters())

        tracks = TrackCopier(source, output, packaging)
        pictures = _timed_packets(chain([first], parts), video, manifest)
        for packet in heapq.merge(pictures, tracks.packets(), key=_decoding_time):
            output.mux(packet)
    if muxer == "matroska":
        form = encoding.picture
        set_display_aspect(path, form.pixel_aspect * form.width / form.height)


def _decoding_time(packet: "av.Packet[av.stream.Stream]") -> float:
    return float((packet.dts or 0) * packet.time_base)


def _timed_packets(
    parts: Iterator[InputContainer], video: av.VideoStream, manifest: Manifest
) -> Iterator["av.Packet[av.stream.Stream]"]:
    timeline, delay = manifest.timeline, _REORDER_DELAY.get(manifest.encoding.codec, 0)
    times, header, done = timeline.times, video.codec_context.extradata, 0
    for part in parts:
        stream = part.streams.video[0]
        # Packets under another header would decode to garbage, with no error.
        if stream.codec_context.extradata != header:
            raise BadOutput(f"the segment at frame {done} has another encoder set-up")
        first = done
        for packet in (packet for packet in part.demux(stream) if packet.size):
            frame = first + round((packet.pts or 0) * packet.time_base * manifest.encoding.rate)
            if max(frame, done) >= timeline.frames:
                raise BadOutput("its segments hold more frames than its source")
            ahead = done - delay
            packet.time_base, packet.stream = timeline.time_base, video
            packet.pts, packet.duration = times[frame], times[frame + 1] - times[frame]
            packet.dts = times[ahead] if ahead >= 0 else times[0] + ahead * (times[1] - times[0])
            done += 1
            yield packet  # type: ignore[misc]
