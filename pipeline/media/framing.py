"""An output's size: a whole scale, then any resize and padding that the user asked for."""

import math
from fractions import Fraction

import av
import torch
from pydantic import BaseModel
from torch.nn import functional as F

from pipeline.media.picture import PictureFormat, plane_views
from pipeline.settings import Settings
from vsr.colour import Picture


class Framing(BaseModel, frozen=True):
    """Sizes are (height, width) as stored, before any rotation."""

    scale: int
    fitted: tuple[int, int]
    frame: tuple[int, int]
    pixel_aspect: Fraction

    @classmethod
    def of(cls, source: PictureFormat, settings: Settings) -> "Framing":
        if (bounds := settings.bounds) is None:
            size = source.height * settings.scale, source.width * settings.scale
            scale, aspect = settings.scale, source.pixel_aspect
            return cls(scale=scale, fitted=size, frame=size, pixel_aspect=aspect)
        if source.display_matrix and abs(source.display_matrix[1]) > abs(source.display_matrix[0]):
            bounds = bounds[::-1]
        shown = Fraction(source.height), source.width * source.pixel_aspect
        zoom = min(most / side for most, side in zip(bounds, shown, strict=True) if most)
        height, width = (max(2, round(side * zoom / 2) * 2) for side in shown)
        growth = math.sqrt(height * width / (source.height * source.width))
        return cls(
            scale=min(4, max(2, round(growth))),
            fitted=(height, width),
            frame=(bounds[0] or height, bounds[1] or width),
            pixel_aspect=Fraction(1),
        )

    def output_format(self, source: PictureFormat) -> PictureFormat:
        height, width = self.frame
        changes = {"height": height, "width": width, "pixel_aspect": self.pixel_aspect}
        return source.model_copy(update=changes)

    def apply(self, upscaled: Picture, source: PictureFormat) -> Picture:
        if self.frame == self.fitted == upscaled.luma.shape[1:]:
            return upscaled

        def place(planes: torch.Tensor, bar: int, step: tuple[int, int] = (1, 1)) -> torch.Tensor:
            rows, columns = self._box(step)
            size = rows.stop - rows.start, columns.stop - columns.start
            resized = F.interpolate(planes[None], size, mode="bicubic", antialias=True)
            shape = len(planes), self.frame[0] // step[0], self.frame[1] // step[1]
            framed = planes.new_full(shape, bar)
            framed[:, rows, columns] = resized[0]
            return framed

        chroma, alpha, step = upscaled.chroma, upscaled.alpha, source.chroma_grid.subsampling
        return Picture(
            place(upscaled.luma, 0 if source.full_range else 16),
            None if chroma is None else place(chroma, 128, step),
            None if alpha is None else place(alpha, 0),
        )

    def without_bars(self, frame: av.VideoFrame) -> av.VideoFrame:
        if self.frame == self.fitted:
            return frame
        inner = av.VideoFrame(self.fitted[1], self.fitted[0], frame.format.name)
        inner.color_range, inner.colorspace = frame.color_range, frame.colorspace
        for target, plane in zip(plane_views(inner), plane_views(frame), strict=True):
            step = frame.height // plane.shape[0], frame.width // plane.shape[1]
            target[:] = plane[self._box(step)]
        return inner

    def _box(self, step: tuple[int, int]) -> tuple[slice, slice]:
        """Where the picture lies in a plane with a sample every `step` pixels."""

        def span(axis: int) -> slice:
            start = (self.frame[axis] - self.fitted[axis]) // 4 * 2
            return slice(start // step[axis], (start + self.fitted[axis]) // step[axis])

        return span(0), span(1)
