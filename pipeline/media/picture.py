"""The planar form that a title's frames are worked in, and the way to tensors and back."""

from fractions import Fraction
from typing import Literal

import av
import numpy as np
import torch
from av.video.reformatter import ColorRange, VideoReformatter
from pydantic import BaseModel

from vsr.colour import ChromaGrid, Picture
from vsr.filters import CENTRED

Chroma = Literal["none", "420", "422", "444"]

_SUBSAMPLING: dict[Chroma, tuple[int, int]] = {
    "none": (1, 1),
    "420": (2, 2),
    "422": (1, 2),
    "444": (1, 1),
}
_RGB, _BT709, _UNSPECIFIED, _BT601 = 0, 1, 2, 6  # FFmpeg's numbers for matrices
_CENTRE_SITED_CODECS = ("mjpeg", "mpeg1video", "h261", "h263", "theora")


class PictureFormat(BaseModel, frozen=True):
    width: int
    height: int
    chroma: Chroma
    bits: int
    alpha: bool
    full_range: bool
    centre_sited: bool
    """Whether the source's chroma lies between luma columns, and not on the left one."""
    matrix: int
    primaries: int
    transfer: int
    pixel_aspect: Fraction
    display_matrix: tuple[int, ...] | None
    """Rotation and mirroring."""

    @classmethod
    def of(cls, frame: av.VideoFrame, stream: av.VideoStream) -> "PictureFormat":
        """The nearest form that loses nothing of `frame`."""
        form = frame.format
        rgb = form.is_rgb or form.has_palette
        depth = max(component.bits for component in form.components)
        matrix = frame.colorspace
        if rgb:
            matrix = _BT709
        elif matrix in (_RGB, _UNSPECIFIED):
            # Players guess from the size, and would guess otherwise for the larger output.
            matrix = _BT709 if frame.width >= 1280 or frame.height > 576 else _BT601
        turn = frame.side_data.get("DISPLAYMATRIX")
        return cls(
            width=frame.width,
            height=frame.height,
            chroma="444" if rgb else _chroma_of(form),
            bits=next((bits for bits in (8, 10, 12) if depth <= bits), 16),
            alpha=False,
            full_range=frame.color_range == ColorRange.JPEG and not rgb,
            centre_sited=stream.codec_context.name in _CENTRE_SITED_CODECS,
            matrix=matrix,
            primaries=frame.color_primaries or _UNSPECIFIED,
            transfer=frame.color_trc or _UNSPECIFIED,
            pixel_aspect=stream.sample_aspect_ratio or Fraction(1),
            display_matrix=tuple(np.frombuffer(turn, np.int32).tolist()) if turn else None,
        )

    @property
    def pix_fmt(self) -> str:
        planes = "gray" if self.chroma == "none" else f"yuv{'a' * self.alpha}{self.chroma}p"
        return planes if self.bits == 8 else f"{planes}{self.bits}le"

    @property
    def color_range(self) -> ColorRange:
        return ColorRange.JPEG if self.full_range else ColorRange.MPEG

    @property
    def chroma_grid(self) -> ChromaGrid:
        down, across = _SUBSAMPLING[self.chroma]
        left = (0.5, 0.5 / across)
        return ChromaGrid((down, across), CENTRED if self.centre_sited else left, left)


def _chroma_of(form: av.VideoFormat) -> Chroma:
    if len(form.components) < 3:
        return "none"
    if form.chroma_width(4) == 4:
        return "444"
    return "422" if form.chroma_height(4) == 4 else "420"


def is_transparent(frame: av.VideoFrame) -> bool:
    form = frame.format
    could_be = form.has_palette or len(form.components) in (2, 4)
    return could_be and bool(frame.to_ndarray(format="rgba")[..., 3].min() < 255)


class Converter:
    """Brings frames to one `PictureFormat`. Those already in it pass untouched."""

    def __init__(self, form: PictureFormat) -> None:
        self._form, self._reformatter = form, VideoReformatter()

    def planes(self, frame: av.VideoFrame) -> list[np.ndarray]:
        form = self._form
        given = (frame.width, frame.height, frame.format.name.replace("yuvj", "yuv"))
        if given != (form.width, form.height, form.pix_fmt):
            rgb = frame.format.is_rgb or frame.format.has_palette
            frame = self._reformatter.reformat(
                frame,
                form.width,
                form.height,
                form.pix_fmt,
                dst_colorspace=_BT709 if rgb else None,
                src_color_range=ColorRange.JPEG if rgb else form.color_range,
                dst_color_range=form.color_range,
                interpolation="LANCZOS",
                threads=1,
            )
        return plane_views(frame)


def to_picture(planes: list[np.ndarray], form: PictureFormat, device: torch.device) -> Picture:
    def tensor(*chosen: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.stack(chosen)).to(device).float().div_(2 ** (form.bits - 8))

    chroma = tensor(*planes[1:3]) if form.chroma != "none" else None
    return Picture(tensor(planes[0]), chroma, tensor(planes[3]) if form.alpha else None)


def to_frame(picture: Picture, form: PictureFormat) -> av.VideoFrame:
    frame = av.VideoFrame(form.width, form.height, form.pix_fmt)
    groups = (picture.luma, picture.chroma, picture.alpha)
    planes = [plane for group in groups if group is not None for plane in group]
    dtype = torch.uint8 if form.bits == 8 else torch.uint16
    for view, plane in zip(plane_views(frame), planes, strict=True):
        # An odd size leaves chroma a sample too many.
        levels = plane[: view.shape[0], : view.shape[1]] * 2 ** (form.bits - 8)
        view[:] = levels.round_().clamp_(0, 2**form.bits - 1).to(dtype).cpu().numpy()
    return frame


def plane_views(frame: av.VideoFrame) -> list[np.ndarray]:
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [
        np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def to_luma(planes: list[np.ndarray], form: PictureFormat) -> torch.Tensor:
    """Luma (H, W), compactly, for frames that are held to be studied."""
    if form.bits == 8:
        return torch.from_numpy(planes[0].copy())
    return (torch.from_numpy(planes[0].astype(np.float32)) / 2 ** (form.bits - 8)).half()
