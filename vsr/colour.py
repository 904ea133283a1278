"""The planes of a picture that its model does not take: chroma and alpha."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from vsr.filters import CENTRED, Siting, enlarge, fold_filter, lanczos_filter
from vsr.models.base import Model


@dataclass(frozen=True)
class Picture:
    luma: Tensor  # (1, H, W)
    chroma: Tensor | None  # (2, H or less, W or less)
    alpha: Tensor | None  # (1, H, W)


@dataclass(frozen=True)
class ChromaGrid:
    subsampling: tuple[int, int]
    """Luma samples to one of chroma, down and across."""
    source_siting: Siting
    output_siting: Siting


class PlaneRouter:
    """Hands a model the planes that it asks for, and upscales the others by Lanczos."""

    def __init__(self, model: Model, grid: ChromaGrid, device: torch.device) -> None:
        self._takes_chroma, self._grid = model.needs.planes == "yuv", grid
        chroma = lanczos_filter(model.scale, grid.source_siting, grid.output_siting)
        self._chroma_filter = fold_filter(chroma).to(device)
        self._alpha_filter = fold_filter(lanczos_filter(model.scale, CENTRED, CENTRED)).to(device)

    def model_input(self, picture: Picture) -> Tensor:
        if not self._takes_chroma:
            return picture.luma
        _, height, width = picture.luma.shape
        if picture.chroma is None:
            return F.pad(picture.luma, (0, 0, 0, 0, 0, 2), value=128)
        spread = F.interpolate(picture.chroma[None], None, self._grid.subsampling, "bicubic")
        return torch.cat([picture.luma, spread[0, :, :height, :width]])

    def assemble(self, source: Picture, upscaled: Tensor) -> Picture:
        """The whole output picture, given what the model made of `model_input(source)`."""
        chroma = alpha = None
        if source.chroma is not None and self._takes_chroma:
            chroma = F.avg_pool2d(upscaled[1:], self._grid.subsampling, ceil_mode=True)
        elif source.chroma is not None:
            chroma = enlarge(source.chroma[:, None], self._chroma_filter)[:, 0]
        if source.alpha is not None:
            alpha = enlarge(source.alpha[None], self._alpha_filter)[0]
        return Picture(upscaled[:1], chroma, alpha)
