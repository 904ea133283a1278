"""What the scorers share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from vsr.models.base import Lesson
from vsr.models.windowed import folded
from vsr.networks.base import Network

CROP_PX, _MOST_CROPS = 128, 4  # along each side
_IMAGENET = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


class Scorer(nn.Module, ABC):
    needs_reference: ClassVar[bool] = False

    @abstractmethod
    def score(self, picture: Tensor, reference: Tensor) -> float | None:
        """Of one picture (3, H, W); None if it is too small or too flat to judge."""


@dataclass(frozen=True)
class ScorerShape:
    name: str
    low: float = 0
    high: float = 1
    """The ends of the scale that its opinions were given on."""


class LearnedScorer(Scorer):
    """Learns opinions, on a scale of 0 to 1, from crops. Resizing would hide what is judged."""

    learns_from_references: ClassVar[bool] = False
    rate: ClassVar[float] = 2e-4

    def __init__(self, shape: ScorerShape, pretrained: bool) -> None:
        """Unless `pretrained`, nothing is downloaded: stored weights will replace it all."""
        super().__init__()
        self.shape = shape
        self.build(pretrained)
        self.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    @abstractmethod
    def build(self, pretrained: bool) -> None: ...

    @abstractmethod
    def predict(self, pictures: Tensor, references: Tensor) -> Tensor:
        """(B,)"""

    @abstractmethod
    def judge(self, lesson: Lesson) -> dict[str, Tensor]:
        """The losses on `pictures`, `references`, `opinions` and their `spreads`."""

    def losses(self, lesson: Lesson) -> dict[str, Tensor]:
        with Network.mixed_precision(lesson["pictures"]):
            return self.judge(lesson)

    def score(self, picture: Tensor, reference: Tensor) -> float:
        opinion = float(self.predict(_spread_crops(picture), _spread_crops(reference)).mean())
        return self.shape.low + opinion * (self.shape.high - self.shape.low)

    def train(self, mode: bool = True) -> Self:
        """A few crops give poor statistics, so the backbone keeps those that it came with."""
        super().train(mode)
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eval()
        return self


def crop_at(picture: Tensor, top: int, left: int) -> Tensor:
    """A picture that is too small is mirrored."""
    height, width = picture.shape[-2:]
    steps = torch.arange(CROP_PX)
    return picture[..., folded(top + steps, height), :][..., folded(left + steps, width)]


def _spread_crops(picture: Tensor) -> Tensor:
    tops, lefts = (
        torch.linspace(0, max(0, side - CROP_PX), min(_MOST_CROPS, -(-side // CROP_PX))).int()
        for side in picture.shape[1:]
    )
    return torch.stack([crop_at(picture, int(top), int(left)) for top in tops for left in lefts])


def normalised(pictures: Tensor) -> Tensor:
    mean, spread = _IMAGENET.to(pictures.device)
    return (pictures - mean) / spread
