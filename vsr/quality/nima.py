"""NIMA (Talebi and Milanfar, 2018): the distribution of opinions over ten grades."""

import torch
from torch import Tensor, nn

from vsr.models.base import Lesson
from vsr.quality.backbones import mobilenet_v2
from vsr.quality.base import LearnedScorer, normalised

_GRADES = 10


class Nima(LearnedScorer):
    def build(self, pretrained: bool) -> None:
        self.body = nn.Sequential(mobilenet_v2(pretrained), nn.Linear(1280, _GRADES))

    def predict(self, pictures: Tensor, references: Tensor) -> Tensor:
        return self._shares(pictures) @ torch.linspace(0, 1, _GRADES, device=pictures.device)

    def judge(self, lesson: Lesson) -> dict[str, Tensor]:
        """The earth mover's distance from a normal distribution around each opinion."""
        opinions, spreads = lesson["opinions"][:, None], lesson["spreads"][:, None]
        ends = (torch.arange(_GRADES - 1, device=opinions.device) + 0.5) / (_GRADES - 1)
        wanted = torch.special.ndtr((ends - opinions) / spreads)
        gaps = self._shares(lesson["pictures"]).cumsum(1)[:, :-1] - wanted
        return {"distance": (gaps.square().mean(1) + 1e-8).sqrt().mean()}

    def _shares(self, pictures: Tensor) -> Tensor:
        return self.body(normalised(pictures)).float().softmax(1)
