"""HIQA (Lin and Wang, 2018): imagine the missing reference, and judge the difference from it."""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from vsr.models.base import Lesson
from vsr.networks.parts.layers import conv, doubling, halving, last, leaky, residual_blocks
from vsr.quality.backbones import resnet18
from vsr.quality.base import LearnedScorer, normalised

_WIDTH, _HELPFUL_ERROR = 32, 0.05


class Hiqa(LearnedScorer):
    learns_from_references = True

    def build(self, pretrained: bool) -> None:
        self.stem = nn.Sequential(halving(3, _WIDTH), residual_blocks(1, _WIDTH))
        self.down = nn.Sequential(halving(_WIDTH, 2 * _WIDTH), residual_blocks(2, 2 * _WIDTH))
        self.up = doubling(2 * _WIDTH, _WIDTH)
        self.out = nn.Sequential(residual_blocks(1, _WIDTH), last(_WIDTH, 12), nn.PixelShuffle(2))
        self.first, *layers, _ = resnet18(pretrained)
        self.regressor = nn.Sequential(*layers)
        self.discrepancy = conv(3, 64, 7, 2, gain=0.1, bias=False)
        self.head = nn.Sequential(
            nn.Linear(512 + 2 * _WIDTH, 256), nn.LayerNorm(256), nn.PReLU(), nn.Linear(256, 1)
        )
        act = leaky(0.2)
        self.critic = nn.Sequential(halving(3, 16, act=act), halving(16, 32, act=act), conv(32, 1))

    def predict(self, pictures: Tensor, references: Tensor) -> Tensor:
        return self._run(normalised(pictures))[0]

    def judge(self, lesson: Lesson) -> dict[str, Tensor]:
        pictures, true = normalised(lesson["pictures"]), normalised(lesson["references"])
        opinions, imagined = self._run(pictures)
        errors = (opinions - lesson["opinions"]).abs()
        # The critic takes an imagined reference for real if it led to the right opinion.
        verdicts = self.critic(torch.cat([true, imagined.detach()])).float().mean((1, 2, 3))
        are_real = torch.cat([torch.ones_like(errors), errors.detach() < _HELPFUL_ERROR])
        fooled = _frozen(self.critic, imagined).float().mean((1, 2, 3))
        features = _frozen(self.first, imagined - true).float()
        return {
            "opinion": errors.mean(),
            "pixels": F.mse_loss(imagined, true),
            "features": 0.1 * features.square().mean(),
            "adversarial": 1e-3 * F.softplus(-fooled).mean(),
            "critic": 0.1 * F.binary_cross_entropy_with_logits(verdicts, are_real),
        }

    def _run(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.stem(pictures)
        coarse = self.down(fine)
        imagined = pictures + self.out(fine + self.up(coarse))
        seen = self.first(pictures) + self.discrepancy(8 * (pictures - imagined.detach()).abs())
        features = torch.cat([self.regressor(seen), coarse.detach().mean((2, 3))], 1)
        return self.head(features)[:, 0].float().sigmoid(), imagined


def _frozen(layers: nn.Module, given: Tensor) -> Tensor:
    """A loss on the result trains whatever made `given`, and not `layers`."""
    weights = {name: own.detach() for name, own in layers.named_parameters()}
    return functional_call(layers, weights, given)
