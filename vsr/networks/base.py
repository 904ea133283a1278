"""What every network of the papers shares: its window, its units and the way it is taught."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from vsr.degradation.model import Degradation
from vsr.models.base import Lesson, Needs, Pairs, State, Trainable, deal
from vsr.models.windowed import FlowEstimator, middle, pairs, window
from vsr.networks.parts.losses import LEVEL, Alignment
from vsr.runtime import fast_dtype

_GREY, _RIM_PX, _PROBE_PX = 128, 4, 32
_LEAST_WIDTH = 4


@dataclass(frozen=True)
class NetworkShape:
    name: str
    scale: int
    narrow: int = 1
    """The published numbers of channels are divided by this."""


@dataclass(frozen=True)
class Prediction:
    picture: Tensor
    drafts: Sequence[Tensor] = ()
    """Other pictures that the losses judge."""
    alignments: Sequence[Alignment] = ()


class Network(Trainable):
    """Makes the middle frame of a window. A subclass builds its layers with widths from `n`."""

    planes: ClassVar[Literal[1, 3]] = 1
    """Luma, or luma and chroma."""
    frames: ClassVar[int]
    size_multiple: ClassVar[int] = 1
    extra_frames: ClassVar[int] = 0
    """What a training clip has beyond a window."""
    stops_itself: ClassVar[bool] = False
    """Whether self-training follows the linear-fit rule, and its steps are only a cap."""

    self_training_rate = 2e-3

    def __init__(self, shape: NetworkShape) -> None:
        super().__init__()
        self.shape, self.scale = shape, shape.scale
        self.build()
        self.eval()
        self.needs = self.find_needs()

    @abstractmethod
    def build(self) -> None:
        """Make the layers."""

    @abstractmethod
    def predict(self, clips: Tensor, guide: Tensor) -> Prediction:
        """From windows (B, `frames`, `planes`, H, W), and the `guide` to them."""

    @abstractmethod
    def judge(self, made: Prediction, truth: Tensor, lesson: Lesson) -> dict[str, Tensor]:
        """The weighted losses, given the `truth` of the middle frames."""

    def guide(self, clips: Tensor) -> Tensor:
        """Whatever takes no weights to find, such as a classical flow. Training reuses it."""
        return clips.new_empty(len(clips), 0)

    def n(self, published: int) -> int:
        narrowed = round(published / self.shape.narrow / _LEAST_WIDTH) * _LEAST_WIDTH
        return min(published, max(_LEAST_WIDTH, narrowed))

    def find_needs(self) -> Needs:
        return Needs(
            planes="luma" if self.planes == 1 else "yuv",
            past=self.frames // 2,
            future=self.frames // 2,
            halo_px=24,
            floats_per_px=self._floats_per_px(),
        )

    def forward(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        height, width = frames.shape[-2:]
        below, beside = (-(side + 2 * _RIM_PX) % self.size_multiple for side in (height, width))
        padding = _RIM_PX, _RIM_PX + beside, _RIM_PX, _RIM_PX + below, 0, 0
        frames = to_units(F.pad(frames, padding, mode="replicate"))
        for index in wanted:
            rim = _RIM_PX * self.scale
            picture = self.step(frames, index, state)[..., rim:, rim:]
            yield to_levels(picture[..., : height * self.scale, : width * self.scale])

    def step(self, frames: Tensor, index: int, state: State) -> Tensor:
        clips = window(frames, index, self.frames)
        return self.run(clips, self.guide(clips)).picture

    def run(self, clips: Tensor, guide: Tensor) -> Prediction:
        with self.mixed_precision(clips):
            return self.predict(clips, guide)

    def lessons(
        self, pairs: Pairs, size: int, rng: np.random.Generator, state: State
    ) -> Iterator[Lesson]:
        return deal(self.pool(pairs), size, rng)

    def pool(self, pairs: Pairs) -> Lesson:
        clips = to_units(pairs.degraded)
        return {"clips": clips, "guide": self.guide(clips), "sharp": to_units(pairs.sharp)}

    def losses(self, lesson: Lesson) -> dict[str, Tensor]:
        made = self.run(lesson["clips"], lesson["guide"])
        return self.judge(made, middle(lesson["sharp"]), lesson)

    @staticmethod
    def mixed_precision(like: Tensor) -> torch.autocast:
        dtype = fast_dtype(like.device)
        return torch.autocast(like.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16)

    def _floats_per_px(self) -> int:
        """A few times what the largest layer takes and gives, found on a small window."""
        sizes = [0]

        def note(layer: nn.Module, given: tuple[Tensor, ...], made: Tensor) -> None:
            sizes.append(given[0].numel() + made.numel())

        hooks = [m.register_forward_hook(note) for m in self.modules() if hasattr(m, "kernel_size")]
        blank = next(self.parameters()).new_zeros(1, self.frames, self.planes, *[_PROBE_PX] * 2)
        with torch.no_grad():
            self.step(blank, 0, {})
        for hook in hooks:
            hook.remove()
        return 4 * max(sizes) // _PROBE_PX**2 + 60 * self.frames * self.scale**2


def to_units(pictures: Tensor) -> Tensor:
    return (pictures - _GREY) / LEVEL


def to_levels(pictures: Tensor) -> Tensor:
    return pictures * LEVEL + _GREY


def classical_flows(estimate: FlowEstimator, clips: Tensor, inward: bool = False) -> Tensor:
    """(B, T - 1, 2, H, W): from each middle frame to its neighbours, or `inward` from them."""
    own, others = pairs(to_levels(clips[:, :, :1]))
    flows = estimate(others, own) if inward else estimate(own, others)
    return flows.unflatten(0, (len(clips), -1))
