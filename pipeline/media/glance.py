"""Small versions of a frame's luma, from which the scan learns all that it needs of it."""

import math
import zlib
from dataclasses import dataclass

import av
import numpy as np
import torch
from av.video.reformatter import ColorRange, VideoReformatter
from torch import Tensor
from torch.nn import functional as F

from pipeline.media.colours import assumed_matrix, is_rgb
from pipeline.media.geometry import Box

THUMBNAIL_PX = 8
_STRIP_PX, _BANDS = 192, 32
_AREA_BITEXACT = 0x20 | 0x40000 | 0x80000  # swscale's AREA, ACCURATE_RND and BITEXACT


@dataclass(frozen=True)
class Glance:
    """Full-range luma of the shown part of a frame."""

    checksum: int
    rows: Tensor
    """Every row, with few columns."""
    columns: Tensor
    """Every column, with few rows."""
    top_is_odd: bool
    """Whether a crop has left a line of the bottom field first."""

    @property
    def fields(self) -> tuple[Tensor, Tensor]:
        """The top one and the bottom one."""
        return self.rows[int(self.top_is_odd) :: 2], self.rows[int(not self.top_is_odd) :: 2]


class Glancer:
    def __init__(self) -> None:
        self._rows, self._columns = VideoReformatter(), VideoReformatter()
        self._matrix: int | None = None

    def checksum(self, frame: av.VideoFrame) -> int:
        """The same on every processor."""
        return zlib.crc32(self._strip(frame).data)

    def glance(self, frame: av.VideoFrame, shown: Box) -> Glance:
        strip = self._strip(frame)
        checksum, matrix = zlib.crc32(strip.data), assumed_matrix(frame)
        self._matrix = self._matrix or matrix
        if matrix != self._matrix:
            # The output has the first frame's matrix throughout, and its luma differs by that.
            spaces = {"src_colorspace": matrix, "dst_colorspace": self._matrix}
            frame = frame.reformat(format="yuv444p", **spaces)
            strip = self._strip(frame)
        bands = _grey(self._columns, frame, frame.width, min(_BANDS, frame.height))
        rows, columns = (_within(small, frame, shown) for small in (strip, bands))
        return Glance(checksum, rows, columns, bool(shown.top % 2))

    def thumbnail(self, frame: av.VideoFrame, shown: Box) -> Tensor:
        small = _grey(self._rows, frame, *(min(_STRIP_PX, n) for n in (frame.width, frame.height)))
        return shrink(_within(small, frame, shown), THUMBNAIL_PX)

    def _strip(self, frame: av.VideoFrame) -> np.ndarray:
        return _grey(self._rows, frame, min(_STRIP_PX, frame.width), frame.height)


def shrink(plane: Tensor, side: int) -> Tensor:
    return F.adaptive_avg_pool2d(plane[None], side)[0]


def _grey(
    reformatter: VideoReformatter, frame: av.VideoFrame, width: int, height: int
) -> np.ndarray:
    small = reformatter.reformat(
        frame,
        width,
        height,
        "gray",
        interpolation=_AREA_BITEXACT,
        dst_colorspace=assumed_matrix(frame) if is_rgb(frame) else None,
        dst_color_range=ColorRange.JPEG,
        threads=1,
    )
    return np.ascontiguousarray(small.to_ndarray())


def _within(small: np.ndarray, frame: av.VideoFrame, box: Box) -> Tensor:
    """The samples of a reduced frame that lie wholly inside `box`."""

    def span(start: int, stop: int, samples: int, pixels: int) -> slice:
        first = min(samples - 1, math.ceil(start * samples / pixels))
        return slice(first, max(first + 1, stop * samples // pixels))

    rows = span(box.top, box.bottom, small.shape[0], frame.height)
    columns = span(box.left, box.right, small.shape[1], frame.width)
    return torch.from_numpy(small[rows, columns].astype(np.float32))
