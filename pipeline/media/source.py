"""Opening a video, and decoding what a player would show of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from typing import Literal

import av
from av.container import InputContainer
from av.stream import Disposition

from pipeline.errors import BadSource

# FFmpeg's own decoders pass over WebM's alpha without a word.
_ALPHA_DECODERS: dict[str, Literal["libvpx", "libvpx-vp9"]] = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


@contextmanager
def open_media(reader: BufferedIOBase) -> Iterator[InputContainer]:
    reader.seek(0)
    # With no protocol allowed, a playlist cannot make FFmpeg open other files or URLs.
    options = {"protocol_whitelist": "none"}
    try:
        container = av.open(reader, "r", container_options=options, metadata_errors="replace")
    except (av.FFmpegError, OSError) as error:
        raise BadSource("not a video, or too damaged to open") from error
    with container:
        yield container


def is_cover(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def picture_stream(container: InputContainer) -> av.VideoStream:
    """The first video stream that is not cover art."""
    form = container.format.name
    # FFmpeg takes a text file for a video of a terminal, and a photograph for one of one frame.
    if form in ("tty", "image2") or form.endswith("_pipe"):
        raise BadSource("not a video")
    stream = next((video for video in container.streams.video if not is_cover(video)), None)
    if stream is None:
        raise BadSource("has no video stream")
    if stream.codec_context is None:
        raise BadSource("its video is in a codec that FFmpeg cannot decode")
    return stream


class Decoder:
    """Decodes a file's picture, passing over the packets that cannot be."""

    def __init__(self, container: InputContainer) -> None:
        self._container = container
        self.stream = picture_stream(container)
        self.damaged_packets = 0
        self._codec = self.stream.codec_context
        tags = {name.lower(): value for name, value in self.stream.metadata.items()}
        if tags.get("alpha_mode") == "1" and self._codec.name in _ALPHA_DECODERS:
            self._codec = av.CodecContext.create(_ALPHA_DECODERS[self._codec.name], "r")
            # Only the container holds these.
            self._codec.color_primaries = self.stream.color_primaries
            self._codec.color_trc = self.stream.color_trc

    def frames(self) -> Iterator[av.VideoFrame]:
        for packet in self._packets():
            try:
                frames = self._codec.decode(packet)
            except av.FFmpegError:
                self.damaged_packets += 1
            else:
                corrupt = packet is not None and packet.is_corrupt
                self.damaged_packets += corrupt or any(frame.is_corrupt for frame in frames)
                yield from frames

    def _packets(self) -> Iterator["av.Packet[av.VideoStream] | None"]:
        try:
            # An empty packet would tell the decoder that the stream has ended.
            yield from (packet for packet in self._container.demux(self.stream) if packet.size)
        except av.FFmpegError:
            self.damaged_packets += 1
        yield None
