"""The planar form that a title's frames are worked in, and the way to tensors and back."""

from fractions import Fraction
from typing import Literal

import av
import numpy as np
import torch
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter
from pydantic import BaseModel

from pipeline.media.colours import assumed_matrix, colour_tags, for_swscale, is_rgb
from pipeline.media.hdr import Hdr10
from vsr.colour import ChromaGrid, Picture

Chroma = Literal["none", "420", "422", "444"]
CHROMAS: tuple[Chroma, ...] = ("none", "420", "422", "444")

_SUBSAMPLING: dict[Chroma, tuple[int, int]] = {
    "none": (1, 1),
    "420": (2, 2),
    "422": (1, 2),
    "444": (1, 1),
}
_CENTRE_SITED_CODECS = ("mjpeg", "mpeg1video", "h261", "h263", "theora")


class PictureFormat(BaseModel, frozen=True):
    width: int
    height: int
    chroma: Chroma
    bits: int
    alpha: bool
    full_range: bool
    siting: str
    """Where chroma lies among the luma that it covers, by FFmpeg's name."""
    matrix: int
    primaries: int
    transfer: int
    hdr: Hdr10
    pixel_aspect: Fraction
    display_matrix: tuple[int, ...] | None
    """Rotation and mirroring."""

    @classmethod
    def of(
        cls, frame: av.VideoFrame, stream: av.VideoStream, siting: str | None = None
    ) -> "PictureFormat":
        """The nearest form that loses nothing of `frame`."""
        form, rgb = frame.format, is_rgb(frame)
        depth = max(component.bits for component in form.components)
        turn = frame.side_data.get("DISPLAYMATRIX")
        return cls(
            width=frame.width,
            height=frame.height,
            chroma="444" if rgb else _chroma_of(form),
            bits=next((bits for bits in (8, 10, 12) if depth <= bits), 16),
            alpha=False,
            full_range=_is_full_range(frame) and not rgb,
            siting=siting or ("center" if stream.name in _CENTRE_SITED_CODECS else "left"),
            hdr=Hdr10(),
            pixel_aspect=stream.sample_aspect_ratio or Fraction(1),
            display_matrix=tuple(np.frombuffer(turn, np.int32).tolist()) if turn else None,
            **colour_tags(frame),
        )

    def holding(self, other: "PictureFormat") -> "PictureFormat":
        """This form, with the size, chroma and depth that `other` needs too."""
        larger = max(self, other, key=lambda form: form.width * form.height)
        richer = {"chroma": max(self.chroma, other.chroma, key=CHROMAS.index)}
        numbers = {
            "width": larger.width,
            "height": larger.height,
            "bits": max(self.bits, other.bits),
        }
        return self.model_copy(update=richer | numbers)

    @property
    def pix_fmt(self) -> str:
        planes = "gray" if self.chroma == "none" else f"yuv{'a' * self.alpha}{self.chroma}p"
        return planes if self.bits == 8 else f"{planes}{self.bits}le"

    @property
    def color_range(self) -> ColorRange:
        return ColorRange.JPEG if self.full_range else ColorRange.MPEG

    @property
    def is_sideways(self) -> bool:
        turn = self.display_matrix
        return turn is not None and abs(turn[1]) > abs(turn[0])

    @property
    def output_siting(self) -> str:
        """Players that ignore the tag assume the left, or for BT.2020 the top left."""
        return "topleft" if (self.siting, self.chroma) == ("topleft", "420") else "left"

    @property
    def chroma_grid(self) -> ChromaGrid:
        down, across = _SUBSAMPLING[self.chroma]

        def place(name: str) -> tuple[float, float]:
            rows = 0.5 if name.startswith("top") else down - 0.5 if "bottom" in name else down / 2
            return rows / down, 0.5 / across if name.endswith("left") else 0.5

        return ChromaGrid((down, across), place(self.siting), place(self.output_siting))


def _is_full_range(frame: av.VideoFrame) -> bool:
    """FFmpeg takes untagged grey, like RGB, to use all its levels."""
    untagged_grey = len(frame.format.components) < 3 and not frame.color_range
    return frame.color_range == ColorRange.JPEG or is_rgb(frame) or untagged_grey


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
        return plane_views(self._converted(frame, frame, self._form.height))

    def planes_by_field(self, frame: av.VideoFrame) -> list[np.ndarray]:
        """Likewise, but so that no resampling mixes the lines of two fields."""
        form = self._form
        step = frame.height // frame.planes[min(1, len(frame.planes) - 1)].height
        unmixed = (frame.height, step) == (form.height, _SUBSAMPLING[form.chroma][0])
        if unmixed or is_rgb(frame) or frame.height % 4 or form.height % 4:
            return self.planes(frame)
        fields = []
        for parity in range(2):
            field = av.VideoFrame(frame.width, frame.height // 2, frame.format.name)
            for own, whole in zip(_rows_of_bytes(field), _rows_of_bytes(frame), strict=True):
                length = min(own.shape[1], whole.shape[1])
                own[:, :length] = whole[parity::2, :length]
            fields.append(plane_views(self._converted(field, frame, form.height // 2)))
        return [
            np.stack(pair, 1).reshape(-1, pair[0].shape[1]) for pair in zip(*fields, strict=True)
        ]

    def _converted(self, frame: av.VideoFrame, tagged: av.VideoFrame, height: int) -> av.VideoFrame:
        form, matrix, full_range = self._form, assumed_matrix(tagged), _is_full_range(tagged)
        wanted_matrix = for_swscale(form.matrix)
        layout = frame.width, frame.height, frame.format.name.replace("yuvj", "yuv")
        same_colours = (matrix, full_range) == (wanted_matrix, form.full_range)
        if layout == (form.width, height, form.pix_fmt) and same_colours:
            return frame
        changes_matrix = is_rgb(frame) or matrix != wanted_matrix
        return self._reformatter.reformat(
            frame,
            form.width,
            height,
            form.pix_fmt,
            src_colorspace=matrix if changes_matrix else None,
            dst_colorspace=wanted_matrix if changes_matrix else None,
            src_color_range=ColorRange.JPEG if full_range else ColorRange.MPEG,
            dst_color_range=form.color_range,
            interpolation="LANCZOS",
            threads=1,
        )


def to_picture(planes: list[np.ndarray], form: PictureFormat, device: torch.device) -> Picture:
    def tensor(*chosen: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.stack(chosen)).to(device).float().div_(2 ** (form.bits - 8))

    chroma = tensor(*planes[1:3]) if form.chroma != "none" else None
    return Picture(tensor(planes[0]), chroma, tensor(planes[3]) if form.alpha else None)


def to_frame(picture: Picture, form: PictureFormat) -> av.VideoFrame:
    frame = av.VideoFrame(form.width, form.height, form.pix_fmt)
    planes = [plane for group in picture.groups if group is not None for plane in group]
    dtype = torch.uint8 if form.bits == 8 else torch.uint16
    for view, plane in zip(plane_views(frame), planes, strict=True):
        # An odd size leaves chroma a sample too many.
        levels = plane[: view.shape[0], : view.shape[1]] * 2 ** (form.bits - 8)
        view[:] = levels.round_().clamp_(0, 2**form.bits - 1).to(dtype).cpu().numpy()
    return frame


def plane_views(frame: av.VideoFrame) -> list[np.ndarray]:
    dtype = np.uint8 if frame.format.components[0].bits == 8 else np.uint16
    return [
        rows.view(dtype)[:, : plane.width]
        for plane, rows in zip(frame.planes, _rows_of_bytes(frame), strict=True)
    ]


def _rows_of_bytes(frame: av.VideoFrame) -> list[np.ndarray]:
    return [np.frombuffer(memoryview(p), np.uint8).reshape(p.height, -1) for p in frame.planes]


def to_rgb(picture: Picture, form: PictureFormat) -> np.ndarray:
    """uint8 (H, W, 3) of a picture of any size, with its light as coded: HDR is not mapped."""
    _, height, width = picture.luma.shape
    frame = to_frame(picture, form.model_copy(update={"height": height, "width": width}))
    fine = Interpolation.BICUBIC | Interpolation.FULL_CHR_H_INT | Interpolation.ACCURATE_RND
    return frame.reformat(
        format="rgb24",
        src_colorspace=for_swscale(form.matrix),
        src_color_range=form.color_range,
        interpolation=fine,
        threads=1,
    ).to_ndarray()


def to_colours(picture: Picture, form: PictureFormat) -> torch.Tensor:
    """RGB (3, H, W) from 0 to 1, on the picture's device."""
    return torch.from_numpy(to_rgb(picture, form)).to(picture.luma.device).permute(2, 0, 1) / 255
