"""An output's size: a whole scale, a crop, then any resize and padding that the user asked for."""

import math
from fractions import Fraction

import torch
from pydantic import BaseModel
from torch.nn import functional as F

from pipeline.media.geometry import Box
from pipeline.media.picture import PictureFormat
from pipeline.settings import Settings
from vsr.colour import Picture

_CLEAN_APERTURE = 0.97  # of a side, at least: BT.601 leaves 702 or 704 of 720


class Framing(BaseModel, frozen=True):
    """Sizes are (height, width) as stored, before any rotation."""

    scale: int
    crop: Box
    """The part of the source that the output holds."""
    frame: tuple[int, int]
    fitted: Box
    """Where that lies in the output's frame."""
    aperture: Box
    """What the output tells players to show."""
    pixel_aspect: Fraction

    @classmethod
    def of(cls, source: PictureFormat, shown: Box, settings: Settings) -> "Framing":
        if (bounds := settings.bounds) is None:
            return cls._scaled(source, shown, settings)
        if source.is_sideways:
            bounds = bounds[::-1]
        sides = Fraction(shown.size[0]), shown.size[1] * source.pixel_aspect
        zoom = min(most / side for most, side in zip(bounds, sides, strict=True) if most)
        height, width = (max(2, round(side * zoom / 2) * 2) for side in sides)
        frame = bounds[0] or height, bounds[1] or width
        top, left = (frame[0] - height) // 4 * 2, (frame[1] - width) // 4 * 2
        nearest = min(4, max(2, round(math.sqrt(height * width / math.prod(shown.size)))))
        return cls(
            scale=(settings.weights and settings.weights.scale) or nearest,
            crop=shown,
            frame=frame,
            fitted=Box(top, left, top + height, left + width),
            aperture=Box.whole(*frame),
            pixel_aspect=Fraction(1),
        )

    @classmethod
    def _scaled(cls, source: PictureFormat, shown: Box, settings: Settings) -> "Framing":
        size, scale = (source.height, source.width), settings.scale
        # A clean aperture's margins hold picture, and players differ on them. So they stay in the
        # frame, and the output has the aperture too.
        slim = all(
            part >= _CLEAN_APERTURE * side for part, side in zip(shown.size, size, strict=True)
        )
        marked = slim and not settings.crop and settings.container != "mxf"
        crop = Box.whole(*size) if marked else shown
        frame = crop.size[0] * scale, crop.size[1] * scale
        return cls(
            scale=scale,
            crop=crop,
            frame=frame,
            fitted=Box.whole(*frame),
            aperture=shown.resized(size, frame) if marked else Box.whole(*frame),
            pixel_aspect=source.pixel_aspect,
        )

    def output_format(self, source: PictureFormat) -> PictureFormat:
        height, width = self.frame
        changes = {"height": height, "width": width, "pixel_aspect": self.pixel_aspect}
        return source.model_copy(update=changes | {"siting": source.output_siting})

    def apply(self, upscaled: Picture, source: PictureFormat) -> Picture:
        def place(planes: torch.Tensor, bar: int, step: tuple[int, int] = (1, 1)) -> torch.Tensor:
            kept = planes[:, *self.crop.resized(step, (self.scale, self.scale)).slices]
            if (
                self.frame
                == self.fitted.size
                == (self.crop.resized((1, 1), (self.scale,) * 2).size)
            ):
                return kept
            fitted = self.fitted.resized(step, (1, 1))
            shape = len(planes), self.frame[0] // step[0], self.frame[1] // step[1]
            framed = planes.new_full(shape, bar)
            resized = F.interpolate(kept[None], fitted.size, mode="bicubic", antialias=True)
            framed[:, *fitted.slices] = resized[0]
            return framed

        chroma, alpha, step = upscaled.chroma, upscaled.alpha, source.chroma_grid.subsampling
        return Picture(
            place(upscaled.luma, 0 if source.full_range else 16),
            None if chroma is None else place(chroma, 128, step),
            None if alpha is None else place(alpha, 0),
        )
