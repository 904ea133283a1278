"""Pictures for people to look at: uint8 RGB (H, W, 3), as a player would show them."""

from fractions import Fraction

import av
import numpy as np
import torch
from av.video.reformatter import ColorRange
from torch import Tensor
from torch.nn import functional as F

from pipeline.media.geometry import Box
from pipeline.media.picture import PictureFormat, to_rgb
from vsr.colour import Picture

_GRID_PX = 16


def busiest(plane: Tensor, height: int, width: int, within: Box) -> Box:
    """The box in which `plane` (H, W) sums highest. It starts on the grid of codecs' blocks."""
    within = within.on_grid(_GRID_PX)
    height, width = (
        min(wanted, room // 4 * 4)
        for wanted, room in zip((height, width), within.size, strict=True)
    )
    cells = F.avg_pool2d(plane[None, *within.slices], min(_GRID_PX, height, width))
    sums = F.avg_pool2d(cells, [max(1, side // _GRID_PX) for side in (height, width)], 1)[0]
    sums = sums[
        : (within.size[0] - height) // _GRID_PX + 1, : (within.size[1] - width) // _GRID_PX + 1
    ]
    top, left = (_GRID_PX * own for own in divmod(int(sums.argmax()), sums.shape[1]))
    top, left = within.top + top, within.left + left
    return Box(top, left, top + height, left + width)


def detail(luma: Tensor) -> Tensor:
    """Of (1, H, W): how steep it is at each pixel, up to a point, so that one edge cannot win."""
    slopes = luma[:, 1:, 1:] - luma[:, :-1, :-1]
    return F.pad(slopes.abs().clamp_(max=24), (0, 1, 0, 1))[0]


def cropped(picture: Picture, box: Box, form: PictureFormat) -> Picture:
    """`box` starts on a sample of chroma."""
    coarse = box.resized(form.chroma_grid.subsampling, (1, 1))
    luma, chroma, alpha = (
        None if planes is None else planes[:, *own.slices]
        for planes, own in zip(picture.groups, (box, coarse, box), strict=True)
    )
    assert luma is not None
    return Picture(luma, chroma, alpha)


def shown(picture: Picture, form: PictureFormat) -> np.ndarray:
    """With square pixels, and upright."""
    pixels = to_rgb(picture, form)
    if form.pixel_aspect != 1:
        pixels = resized(pixels, len(pixels), round(pixels.shape[1] * form.pixel_aspect))
    across, down, _, to_across, to_down, *_ = form.display_matrix or (1, 0, 0, 0, 1)
    if form.is_sideways:
        pixels, across, to_down = pixels.swapaxes(0, 1), to_across, down
    return pixels[:: 1 if to_down >= 0 else -1, :: 1 if across >= 0 else -1]


def resized(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    planes = torch.from_numpy(pixels.copy()).permute(2, 0, 1)[None]
    planes = F.interpolate(planes, (height, width), mode="bicubic", antialias=True)
    return planes[0].permute(1, 2, 0).numpy()


def to_jpeg(pixels: np.ndarray, coarseness: int = 2) -> bytes:
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
    frame = frame.reformat(format="yuvj444p", dst_color_range=ColorRange.JPEG, threads=1)
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "yuvj444p"
    encoder.time_base, encoder.thread_count = Fraction(1), 1
    encoder.qmin = encoder.qmax = coarseness
    return b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))
