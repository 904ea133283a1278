"""DeepQA (Kim and Lee, 2017): an error map, weighted by a learned map of sensitivity."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.differences import central_gradient
from vsr.models.base import Lesson
from vsr.networks.parts.layers import conv, halving, leaky
from vsr.quality.base import LearnedScorer

_RIM_PX = 4


class DeepQa(LearnedScorer):
    needs_reference = learns_from_references = True
    rate = 1e-3

    def build(self, pretrained: bool) -> None:
        act = leaky(0.1)
        self.picture, self.error = (
            nn.Sequential(conv(1, 32), act(32), halving(32, 32, act=act)) for _ in range(2)
        )
        last = conv(64, 1, gain=0.1)
        nn.init.ones_(last.bias)  # type: ignore[arg-type]
        self.sensitivity = nn.Sequential(
            conv(64, 64), act(64), halving(64, 64, act=act), conv(64, 64), act(64), last, nn.ReLU()
        )
        self.head = nn.Sequential(nn.Linear(1, 4), act(4), nn.Linear(4, 1))
        for layer, gain in ((self.head[0], 1.0), (self.head[2], 0.25)):  # as the identity
            assert isinstance(layer, nn.Linear)
            nn.init.constant_(layer.weight, gain)
            nn.init.normal_(layer.bias, std=0.05)

    def predict(self, pictures: Tensor, references: Tensor) -> Tensor:
        return self._run(pictures, references)[0]

    def judge(self, lesson: Lesson) -> dict[str, Tensor]:
        opinions, sensitivity = self._run(lesson["pictures"], lesson["references"])
        roughness = (central_gradient(sensitivity).square().sum(0) + 1e-8).pow(1.5).mean()
        return {"opinion": F.mse_loss(opinions, lesson["opinions"]), "roughness": 1e-3 * roughness}

    def _run(self, pictures: Tensor, references: Tensor) -> tuple[Tensor, Tensor]:
        own, true = _detail(pictures), _detail(references)
        likeness = 1 - ((255 * (own - true)).square() + 1).log() / math.log(255**2)
        features = torch.cat([self.picture(8 * own), self.error(4 * likeness - 3)], 1)
        sensitivity = self.sensitivity(features).float()
        weighted = (sensitivity * F.avg_pool2d(likeness, 4))[
            ..., _RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX
        ]
        return self.head(weighted.mean((2, 3)))[:, 0].float(), sensitivity


def _detail(pictures: Tensor) -> Tensor:
    grey = 0.299 * pictures[:, :1] + 0.587 * pictures[:, 1:2] + 0.114 * pictures[:, 2:]
    return grey - F.interpolate(F.avg_pool2d(grey, 8), scale_factor=8, mode="bilinear")
