"""Choosing a container, and what becomes of each of a source's other tracks in it."""

import io
from collections.abc import Sequence

import av
from av.container import InputContainer
from av.stream import Stream
from pydantic import BaseModel

from pipeline.media.source import is_cover, picture_stream
from pipeline.media.tags import unusual_tags
from pipeline.settings import HOLDERS, CodecName, Container

MUXERS: dict[Container, str] = {"mp4": "mp4", "mov": "mov", "mkv": "matroska", "mxf": "mxf"}
MXF_SAMPLE_RATE = 48_000
TEXT_SUBTITLES: dict[Container, str] = {"mp4": "mov_text", "mov": "mov_text", "mkv": "ass"}
# FFmpeg writes more kinds of sound into these than players read from them.
_SOUND = {
    "mp4": ("aac", "mp3", "ac3", "eac3", "alac", "flac", "opus", "pcm_s16le", "pcm_s24le"),
    "mxf": ("pcm_s16le", "pcm_s24le"),
}
_BROADCAST_SOUND = ("aac_latm", "pcm_bluray", "pcm_dvd", "s302m")


class Packaging(BaseModel, frozen=True):
    """Tracks are named by their index in the source."""

    container: Container
    copied: list[int]
    converted: list[int]
    """Sound that is decoded to PCM, and subtitles that take the container's own form of text."""
    not_carried: list[str]
    sent: dict[int, tuple[int, int]] = {}
    """The packets and bytes that the scan met of each track."""
    run_ins: dict[int, int] = {}
    """The samples at the start of a track that are decoded, and not heard."""
    probing: dict[str, str] = {}
    """The options with which opening the source finds all of its tracks."""

    @property
    def suffix(self) -> str:
        return f".{self.container}"


def candidates(name: str, codec: CodecName, chosen: Container | None) -> list[Container]:
    """A source's own kind first. MXF takes so little that it is used only on request."""
    usual = [kind for kind in HOLDERS[codec] if kind != "mxf"]
    return sorted(
        [chosen] if chosen else usual, key=lambda kind: not name.lower().endswith(f".{kind}")
    )


def choose_packaging(
    source: InputContainer, kinds: Sequence[Container], sent: set[int]
) -> Packaging:
    """The container that keeps the most; among equals, the first. `sent` have packets."""
    options = [_packaging(source, container, sent) for container in kinds]

    def drawbacks(option: Packaging) -> tuple[int, int, bool]:
        # Only Matroska keeps the timestamps of decoded sound, and only QuickTime the layout of PCM.
        has_pcm = any(str(source.streams[n].name).startswith("pcm_") for n in option.copied)
        awkward = (
            option.container != "mkv" if option.converted else has_pcm and option.container != "mov"
        )
        return len(option.not_carried), len(option.converted), awkward

    return min(options, key=drawbacks)


def _packaging(source: InputContainer, container: Container, sent: set[int]) -> Packaging:
    picture = picture_stream(source)
    copied, converted, not_carried = [], [], []
    for stream in source.streams:
        if stream is picture or _is_rebuilt(stream, source):
            continue
        if is_unread(stream):
            not_carried += [f"audio track {stream.index} (unreadable)"] * (stream.index in sent)
        elif _can_copy(stream, container):
            copied.append(stream.index)
        elif _can_convert(stream, container):
            converted.append(stream.index)
            if stream.name in ("ass", "ssa"):
                not_carried.append(f"the styling of subtitle track {stream.index}")
        else:
            kind = "cover art" if is_cover(stream) else f"{stream.type} track"
            codec = f" ({stream.codec_context.name})" if stream.codec_context else ""
            not_carried.append(f"{kind} {stream.index}{codec}")
    # MP4 holds either tags of any name, or cover art.
    has_cover = any(is_cover(source.streams[index]) for index in copied)
    if has_cover and container == "mp4" and (unusual := unusual_tags(source)):
        not_carried.append(f"the tags {', '.join(unusual)}")
    if container == "mxf" and source.chapters():
        not_carried.append("chapters")
    return Packaging(
        container=container, copied=copied, converted=converted, not_carried=not_carried
    )


def _is_rebuilt(stream: Stream, source: InputContainer) -> bool:
    """Timecode and chapter tracks, which a muxer makes again from tags and chapters."""
    if stream.type != "data":
        return False
    chapter_text = stream.name == "bin_data" and bool(source.chapters())
    return "timecode" in stream.metadata or chapter_text or stream.name == "dvd_nav_packet"


def is_unread(stream: Stream) -> bool:
    """Whether it is sound of which opening the file read too little to know its format."""
    return isinstance(stream, av.AudioStream) and bool(stream.codec_context) and not stream.rate


def _can_copy(stream: Stream, container: Container) -> bool:
    if is_cover(stream) or stream.type == "attachment":
        return container == "mkv" or (container == "mp4" and is_cover(stream))
    if stream.type not in ("audio", "subtitle") or stream.codec_context is None:
        return False
    if isinstance(stream, av.AudioStream):
        codec = stream.codec_context.codec.canonical_name
        if codec in _BROADCAST_SOUND or codec not in _SOUND.get(container, [codec]):
            return False
        if container == "mxf":
            return bool(stream.rate == MXF_SAMPLE_RATE)
    elif stream.name in ("dvdsub", "dvbsub", "pgssub") and container != "mkv":
        return False
    try:
        with av.open(io.BytesIO(), "w", format=MUXERS[container]) as trial:
            trial.add_stream_from_template(stream, opaque=True)
            trial.start_encoding()
    except (av.FFmpegError, ValueError):
        return False
    return True


def _can_convert(stream: Stream, container: Container) -> bool:
    if stream.codec_context is None:
        return False
    if stream.type == "subtitle":
        return container in TEXT_SUBTITLES and stream.codec_context.codec.text_sub
    return stream.type == "audio"
