"""LPIPS (Zhang et al., 2018), on VGG, with the authors' channel weights. Lower is better."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.quality.backbones import download, vgg16
from vsr.quality.base import Scorer, normalised

_TILE_PX, _SMALLEST_PX = 768, 32


class Lpips(Scorer):
    needs_reference = True

    def __init__(self) -> None:
        super().__init__()
        download("vgg16.tv_in1k", backbone := vgg16())
        self.layers = nn.ModuleList(backbone[0].children())
        weights = load_file(Path(__file__).with_name("lpips.safetensors"))
        self.weights = nn.ParameterList(weights[name] for name in sorted(weights))

    def score(self, picture: Tensor, reference: Tensor) -> float | None:
        """A large picture is judged in equal tiles, which bounds memory."""
        if min(picture.shape[1:]) < _SMALLEST_PX:
            return None
        rows, columns = (-(-side // _TILE_PX) for side in picture.shape[1:])
        bands = normalised(torch.stack([picture, reference])).tensor_split(rows, 2)
        tiles = [tile for band in bands for tile in band.tensor_split(columns, 3)]
        return sum(map(self._distance, tiles)) / len(tiles)

    def _distance(self, pair: Tensor) -> float:
        distance, weights = 0.0, iter(self.weights)
        for layer in self.layers:
            if isinstance(layer, nn.MaxPool2d):
                gaps = F.normalize(pair, eps=1e-10).diff(dim=0)
                distance += float(gaps.square().mean((0, 2, 3)) @ next(weights))
            pair = layer(pair)
        return distance
