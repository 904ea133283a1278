"""Opening a media file, and reading its packets as a player would."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BufferedIOBase
from typing import TYPE_CHECKING

import av
import av.logging
from av.container import InputContainer
from av.stream import Disposition, Stream

from pipeline.errors import BadSource
from vsr import pulse

if TYPE_CHECKING:
    Packet = av.Packet[Stream]
else:
    Packet = av.Packet

SMALLEST_SIDE_PX, LARGEST_FRAME_PX = 16, 8192 * 4320
PIXEL_CAP = {"max_pixels": str(2 * LARGEST_FRAME_PX)}
"""Keeps a decoder from allocating whatever a header asks for. It counts padding too."""
_MOST_FAILED_READS = 1000

# FFmpeg mends most damage without failing, and tells of it only in its log.
av.logging.set_level(av.logging.ERROR)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").setLevel(logging.NOTSET)
logging.getLogger("libav").addHandler(logging.NullHandler())


@contextmanager
def open_media(reader: BufferedIOBase, **options: str) -> Iterator[InputContainer]:
    reader.seek(0)
    # With no protocol allowed, a playlist cannot make FFmpeg open other files or URLs.
    options["protocol_whitelist"] = "none"
    # Joined recordings may number the same tracks differently.
    options["merge_pmt_versions"] = "1"
    try:
        container = av.open(
            reader, "r", options=PIXEL_CAP, container_options=options, metadata_errors="replace"
        )
    except (av.FFmpegError, OSError, ValueError) as error:
        raise BadSource("not a video, or too damaged to open") from error
    with container:
        yield container


def read_packets(
    container: InputContainer,
    streams: Sequence[Stream],
    on_damage: Callable[[], None] = lambda: None,
) -> Iterator[Packet]:
    """Reading goes on past a broken stretch. Each read that FFmpeg complains of is damage."""
    failures, packets = 0, container.demux(streams)
    while failures < _MOST_FAILED_READS:
        try:
            with av.logging.Capture() as complaints:
                packet = next(packets, None)
        except IndexError:
            return  # PyAV's way to end a file in which new streams have turned up
        except av.FFmpegError:
            if not failures:
                on_damage()
            failures, packets = failures + 1, container.demux(streams)
            continue
        if any(level <= av.logging.ERROR for level, *_ in complaints):
            on_damage()
        if packet is None:
            return
        # An empty packet would tell a decoder that the stream has ended.
        if packet.size:
            failures = 0
            pulse.beat()
            yield packet


def is_cover(stream: Stream) -> bool:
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


def check_size(width: int, height: int) -> None:
    if min(width, height) < SMALLEST_SIDE_PX or width * height > LARGEST_FRAME_PX:
        raise BadSource(f"its frames are {width}×{height}; upreel takes 16×16 to 8192×4320")
