"""MetaIQA (Zhu et al., 2020): ResNet-18, first taught to adapt to any one kind of distortion."""

from torch import Tensor, nn
from torch.nn import functional as F

from vsr.models.base import Lesson
from vsr.quality.backbones import resnet18
from vsr.quality.base import LearnedScorer, normalised


class MetaIqa(LearnedScorer):
    def build(self, pretrained: bool) -> None:
        def dense(inputs: int, outputs: int) -> list[nn.Module]:
            return [nn.Linear(inputs, outputs), nn.LayerNorm(outputs), nn.PReLU()]

        self.body = resnet18(pretrained)
        self.head = nn.Sequential(
            nn.LayerNorm(1000), *dense(1000, 1024), *dense(1024, 512), nn.Linear(512, 1)
        )

    def predict(self, pictures: Tensor, references: Tensor) -> Tensor:
        return self.head(self.body(normalised(pictures)))[:, 0].float().sigmoid()

    def judge(self, lesson: Lesson) -> dict[str, Tensor]:
        opinions = self.predict(lesson["pictures"], lesson["references"])
        return {"opinion": F.mse_loss(opinions, lesson["opinions"])}
