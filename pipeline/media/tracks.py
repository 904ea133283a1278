"""Choosing a container, and carrying a source's other tracks into it."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream
from pydantic import BaseModel

from pipeline.errors import UsageError
from pipeline.media.source import is_cover, picture_stream
from pipeline.settings import CodecName

Suffix = Literal[".mp4", ".mov", ".mkv"]

MUXERS: dict[Suffix, str] = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_HOLDERS: dict[CodecName, tuple[Suffix, ...]] = {
    "x264": (".mp4", ".mkv", ".mov"),
    "x265": (".mp4", ".mkv", ".mov"),
    "av1": (".mp4", ".mkv"),
    "prores": (".mov", ".mkv"),
    "ffv1": (".mkv",),
}
# FFmpeg writes more kinds of sound into MP4 than players read from it.
_MP4_AUDIO = ("aac", "mp3", "ac3", "eac3", "alac", "flac", "opus")


class Packaging(BaseModel, frozen=True):
    """Tracks are named by their index in the source."""

    suffix: Suffix
    copied: list[int]
    as_pcm: list[int]
    """Sound in a codec that the container does not take; it is decoded, and stored plainly."""
    not_carried: list[str]


def check_container(codec: CodecName, suffix: Suffix) -> None:
    if suffix not in (holders := _HOLDERS[codec]):
        raise UsageError(f"{codec} does not go in {suffix}; end the output's name in {holders[0]}")


def choose_packaging(
    source: InputContainer, codec: CodecName, source_suffix: str, required: Suffix | None
) -> Packaging:
    """The container that keeps the most; among equals, the source's own kind."""
    holders = _HOLDERS[codec]
    if required:
        check_container(codec, required)
    candidates = [required] if required else sorted(holders, key=lambda s: s != source_suffix)
    options = [_packaging(source, suffix) for suffix in candidates]
    return min(options, key=lambda option: (len(option.not_carried), len(option.as_pcm)))


def _packaging(source: InputContainer, suffix: Suffix) -> Packaging:
    picture = picture_stream(source)
    copied, as_pcm, not_carried = [], [], []
    for stream in source.streams:
        if stream is picture or _is_rebuilt(stream, source):
            continue
        wanted = stream.type in ("audio", "subtitle", "attachment") or is_cover(stream)
        if wanted and _can_copy(stream, suffix):
            copied.append(stream.index)
        elif isinstance(stream, av.AudioStream) and stream.codec_context and stream.rate:
            as_pcm.append(stream.index)
        else:
            codec = f" ({stream.codec_context.name})" if stream.codec_context else ""
            not_carried.append(f"{stream.type} track {stream.index}{codec}")
    return Packaging(suffix=suffix, copied=copied, as_pcm=as_pcm, not_carried=not_carried)


def _is_rebuilt(stream: Stream, source: InputContainer) -> bool:
    """Timecode and chapter tracks, which a muxer makes again from tags and chapters."""
    chapter_text = stream.name == "bin_data" and bool(source.chapters())
    return stream.type == "data" and ("timecode" in stream.metadata or chapter_text)


def _can_copy(stream: Stream, suffix: Suffix) -> bool:
    if stream.type == "audio" and suffix == ".mp4":
        context = stream.codec_context
        if context is None or context.codec.canonical_name not in _MP4_AUDIO:
            return False
    if suffix != ".mkv" and stream.type == "attachment":
        return False
    if suffix != ".mp4" and is_cover(stream):
        return suffix == ".mkv"
    try:
        with av.open(io.BytesIO(), "w", format=MUXERS[suffix]) as trial:
            trial.add_stream_from_template(stream, opaque=True)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True


class TrackCopier:
    """Adds a source's other tracks to an output, and then supplies their packets."""

    def __init__(self, source: InputContainer, output: OutputContainer, packaging: Packaging):
        self._source, self._as_pcm = source, packaging.as_pcm
        self._targets: dict[int, Stream] = {}
        streams = [source.streams[index] for index in sorted(packaging.copied + packaging.as_pcm)]
        covers = [stream for stream in streams if is_cover(stream) and packaging.suffix == ".mkv"]
        for stream in (stream for stream in streams if stream not in covers):
            target = self._add(stream, output)
            target.metadata.update(stream.metadata)
            target.disposition = stream.disposition
            if stream.type != "attachment":
                self._targets[stream.index] = target
        # Covers are the first packets of a file, so reading them passes over no others.
        for cover, packet in zip(covers, source.demux(covers), strict=False):
            kind = cover.codec_context.name.replace("mjpeg", "jpeg")
            name = cover.metadata.get("filename", f"cover.{kind}")
            output.add_attachment(name, f"image/{kind}", bytes(packet))

    def _add(self, stream: Stream, output: OutputContainer) -> Stream:
        if not isinstance(stream, av.AudioStream) or stream.index not in self._as_pcm:
            return output.add_stream_from_template(stream, opaque=True)
        codec = "pcm_s16le" if stream.format.bits <= 16 else "pcm_s24le"
        return output.add_stream(codec, stream.rate, layout=stream.layout)

    def packets(self) -> Iterator["av.Packet[Stream]"]:
        """In the source's order, each with a decoding time that rises within its track."""
        if not self._targets:
            return
        latest: dict[int, tuple[int, int]] = {}
        for packet in self._converted():
            last_dts, last_duration = latest.get(packet.stream.index, (None, 0))
            dts = packet.pts if packet.dts is None else packet.dts
            if dts is None:
                dts = (last_dts or 0) + last_duration
            elif last_dts is not None and dts <= last_dts:
                dts = last_dts + 1
            packet.dts = packet.pts = dts
            latest[packet.stream.index] = (dts, packet.duration or 1)
            yield packet

    def _converted(self) -> Iterator["av.Packet[Stream]"]:
        packets = self._source.demux([self._source.streams[index] for index in self._targets])
        # A cut-off file ends here where it ended for the scan, which counted the damage.
        with suppress(av.InvalidDataError, av.EOFError):
            for packet in packets:
                target = self._targets[packet.stream.index]
                if isinstance(target, av.AudioStream) and packet.stream.index in self._as_pcm:
                    with suppress(av.InvalidDataError):
                        for frame in packet.decode():
                            yield from target.encode(frame)  # type: ignore[arg-type]
                elif packet.size:
                    packet.stream = target
                    yield packet
