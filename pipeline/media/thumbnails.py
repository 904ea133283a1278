"""Small versions of frames, to find cuts by and to know frames again."""

import zlib

import av
import numpy as np
from av.video.reformatter import VideoReformatter

SIDE = 32
STORED_SIDE = 8
_AREA_BITEXACT = 0x20 | 0x40000 | 0x80000  # swscale's AREA, ACCURATE_RND and BITEXACT


class Thumbnailer:
    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        """Full-range luma, (SIDE, SIDE) uint8, the same on every processor."""
        small = self._reformatter.reformat(
            frame, SIDE, SIDE, "gray", interpolation=_AREA_BITEXACT, dst_color_range=2, threads=1
        )
        return np.array(small.to_ndarray())


def checksum(thumbnail: np.ndarray) -> int:
    return zlib.crc32(thumbnail.tobytes())


def for_storage(thumbnail: np.ndarray) -> bytes:
    cells = thumbnail.reshape(STORED_SIDE, SIDE // STORED_SIDE, STORED_SIDE, -1)
    return bytes(cells.mean((1, 3)).round().astype(np.uint8))
