"""What a header says of the picture and PyAV does not pass on, from FFmpeg's account of it."""

import re
from dataclasses import dataclass
from threading import Lock

import av
import av.logging
from av.container import InputContainer

from pipeline.media.geometry import Box

_LOST = {
    "stereo": "stereoscopic layout",
    "spherical": "spherical projection",
    "icc profile": "ICC profile",
    "dovi": "Dolby Vision metadata",
}
_log_level = Lock()


@dataclass(frozen=True)
class Header:
    siting: str | None
    """Of chroma, by FFmpeg's name."""
    crop: Box | None
    not_carried: set[str]


def read_header(container: InputContainer, stream: av.VideoStream) -> Header:
    account = _stream_accounts(container)[stream.index]
    first, side_data = account.partition("\n")[0], account.partition("\n    Side data:")[2]
    siting = re.search(r"[ (](left|center|topleft|top|bottomleft|bottom)\)", first)
    crop = None
    if margins := re.search(r"Frame Cropping: (\d+)/(\d+)/(\d+)/(\d+)", side_data, re.IGNORECASE):
        left, right, top, bottom = map(int, margins.groups())
        crop = Box(top, left, stream.height - bottom, stream.width - right)
    lines = [line.strip().lower() for line in side_data.splitlines()]
    lost = {name for start, name in _LOST.items() if any(line.startswith(start) for line in lines)}
    if any(line.startswith("stereo") and ": 2d" in line for line in lines):
        lost.remove(_LOST["stereo"])
    return Header(siting[1] if siting else None, crop, lost)


def late_streams(container: InputContainer) -> set[int]:
    """The tracks that reading has turned up since the file was opened."""
    return {
        index
        for index, text in _stream_accounts(container).items()
        if index >= len(container.streams) and re.match(r"\S*: (Audio|Subtitle|Video)", text)
    }


def _stream_accounts(container: InputContainer) -> dict[int, str]:
    with _log_level:
        av.logging.set_level(av.logging.INFO)
        av.logging.set_libav_level(av.logging.VERBOSE)
        try:
            account = container.dumps_format()  # type: ignore[attr-defined]
        finally:
            av.logging.set_libav_level(av.logging.INFO)
            av.logging.set_level(av.logging.ERROR)
    _, *pieces = re.split(r"\n {2,4}Stream #0:(\d+)", account)
    return dict(zip(map(int, pieces[::2]), pieces[1::2], strict=True))
