"""The parts of a picture that its model does not take: chroma, alpha and bars."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.filters import CENTRED, Siting, enlarge, fold_filter, lanczos_filter
from vsr.models.base import Model, Needs
from vsr.motion.grid import sample

Region = tuple[slice, slice]


@dataclass(frozen=True)
class Picture:
    luma: Tensor  # (1, H, W)
    chroma: Tensor | None  # (2, H or less, W or less)
    alpha: Tensor | None  # (1, H, W)

    @property
    def groups(self) -> tuple[Tensor, Tensor | None, Tensor | None]:
        return self.luma, self.chroma, self.alpha


@dataclass(frozen=True)
class ChromaGrid:
    subsampling: tuple[int, int]
    """Luma samples to one of chroma, down and across."""
    source_siting: Siting
    output_siting: Siting


def model_planes(picture: Picture, needs: Needs, grid: ChromaGrid) -> Tensor:
    """Luma, with chroma on its pixels for a model that takes both."""
    if needs.planes == "luma":
        return picture.luma
    if picture.chroma is None:
        return F.pad(picture.luma, (0, 0, 0, 0, 0, 2), value=128)
    axes = zip(picture.luma.shape[1:], grid.subsampling, grid.source_siting, strict=True)
    places = [(torch.arange(count) + 0.5) / step - siting + 0.5 for count, step, siting in axes]
    return torch.cat([picture.luma, _resampled(picture.chroma, *places)])


def _resampled(planes: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """At places that are counted in samples from the planes' edges."""
    y, x = (
        2 * own.to(planes) / size - 1
        for own, size in zip((rows, columns), planes.shape[1:], strict=True)
    )
    return sample(planes[None], torch.stack(torch.meshgrid(x, y, indexing="xy"))[None], "bicubic")[
        0
    ]


class PlaneRouter:
    """Hands a model the planes that it asks for, and upscales the others by Lanczos."""

    def __init__(
        self, model: Model, grid: ChromaGrid, active: Region, device: torch.device
    ) -> None:
        """Outside the `active` rows and columns of luma lie bars, which no filter may ring into."""
        self._needs, self._grid = model.needs, grid
        self._scale, self._active = model.scale, active
        rows, columns = (
            slice(span.start // step, -(-span.stop // step))
            for span, step in zip(active, grid.subsampling, strict=True)
        )
        self._active_chroma = rows, columns
        chroma = lanczos_filter(model.scale, grid.source_siting, grid.output_siting)
        self._chroma_filter = fold_filter(chroma).to(device)
        self._alpha_filter = fold_filter(lanczos_filter(model.scale, CENTRED, CENTRED)).to(device)

    def model_input(self, picture: Picture) -> Tensor:
        return model_planes(picture, self._needs, self._grid)[:, *self._active]

    def assemble(self, source: Picture, upscaled: Tensor) -> Picture:
        """The whole output picture, given what the model made of `model_input(source)`."""
        upscaled = self._amid_bars(
            upscaled, model_planes(source, self._needs, self._grid), self._active
        )
        chroma = alpha = None
        if source.chroma is not None and self._needs.planes == "yuv":
            steps, sitings = self._grid.subsampling, self._grid.output_siting
            places = [
                (torch.arange(count * self._scale) + siting) * step
                for count, step, siting in zip(source.chroma.shape[1:], steps, sitings, strict=True)
            ]
            chroma = _resampled(upscaled[1:], *places)
        elif source.chroma is not None:
            inner = enlarge(source.chroma[:, None, *self._active_chroma], self._chroma_filter)
            chroma = self._amid_bars(inner[:, 0], source.chroma, self._active_chroma)
        if source.alpha is not None:
            alpha = enlarge(source.alpha[None], self._alpha_filter)[0]
        return Picture(upscaled[:1], chroma, alpha)

    def _amid_bars(self, inner: Tensor, source: Tensor, active: Region) -> Tensor:
        """Lines are repeated, so that a line of data stays one; along them, levels are blended."""
        (rows, columns), scale = active, self._scale

        def bar(part: Tensor) -> Tensor:
            planes, height, width = part.shape
            if not part.numel():
                return part.new_empty(planes, height * scale, width * scale)
            return F.interpolate(part, width * scale, mode="linear").repeat_interleave(scale, 1)

        if inner.shape[2] < source.shape[2] * scale:
            sides = source[:, rows, : columns.start], source[:, rows, columns.stop :]
            inner = torch.cat([bar(sides[0]), inner, bar(sides[1])], 2)
        if inner.shape[1] < source.shape[1] * scale:
            inner = torch.cat([bar(source[:, : rows.start]), inner, bar(source[:, rows.stop :])], 1)
        return inner
