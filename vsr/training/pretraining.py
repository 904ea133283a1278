"""Training networks on sharp material."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vsr.degradation.estimator import Estimator, EstimatorShape
from vsr.degradation.model import Compressor, Degradation
from vsr.models.base import Lesson, Model
from vsr.models.cascade import Cascade
from vsr.models.deinterlacer import Deinterlacer, DeinterlacerShape
from vsr.models.extended import Extended, Extender, ExtenderShape
from vsr.networks.base import Network
from vsr.priors import SHAPES, NetworkSize
from vsr.training.adam import Adam
from vsr.training.cascade_task import cascade_lessons
from vsr.training.corpus import Corpus
from vsr.training.course import RATE, STEPS_PER_CHECKPOINT, Course, train
from vsr.training.deinterlacer_task import deinterlacer_lessons, deinterlacer_losses
from vsr.training.estimator_task import estimator_examples, estimator_lessons, estimator_losses
from vsr.training.network_task import draw_pairs, network_lessons

_NETWORK_CLIPS = 8


@dataclass(frozen=True)
class Material:
    corpus: Corpus
    compress: Compressor
    teacher: Model | None = None
    """Whose pictures stand in for the truth."""


def train_estimator(material: Material, course: Course, start: Estimator | None = None) -> Path:
    torch.manual_seed(course.seed)
    estimator = (start or Estimator(EstimatorShape())).to(course.device)
    bank: list[Lesson] = []

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        # An example costs far more to make than to learn from, so each joins a growing bank.
        wanted = min(course.steps, first_step + 2 * STEPS_PER_CHECKPOINT)
        while (done := len(bank) * STEPS_PER_CHECKPOINT) < wanted:
            count = 8 * min(STEPS_PER_CHECKPOINT, course.steps - done)
            own = np.random.default_rng([course.seed, done, 1])
            bank.append(estimator_examples(material.corpus, count, material.compress, own))
        examples = {name: torch.cat([part[name] for part in bank]) for name in bank[0]}
        return estimator_lessons(examples, 96, rng)

    losses = partial(estimator_losses, estimator)
    return train("estimator", estimator, losses, lessons, course)


def train_cascade(
    size: NetworkSize, material: Material, course: Course, start: Cascade | None = None
) -> Path:
    """From nothing, or going on from `start`."""
    torch.manual_seed(course.seed)
    cascade = (start or Cascade(SHAPES[size])).to(course.device)
    # Trained weights skip the easy lessons, and move more gently the wider they are.
    head_start, rate = (0.5, RATE * min(1, 22 / cascade.shape.width)) if start else (0, RATE)

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        progress = head_start + (1 - head_start) * first_step / course.steps
        return cascade_lessons(
            cascade, material.corpus, material.compress, progress, rng, material.teacher
        )

    return train(size, cascade, cascade.losses, lessons, course, rate)


def train_extender(scale: int, doubler: Cascade, material: Material, course: Course) -> Path:
    torch.manual_seed(course.seed)
    extender = Extender(ExtenderShape(scale))
    model = Extended(doubler, extender).to(course.device)

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        return cascade_lessons(model, material.corpus, material.compress, 0, rng, material.teacher)

    return train(f"x{scale}", extender, model.losses, lessons, course)


def train_deinterlacer(
    material: Material, course: Course, start: Deinterlacer | None = None
) -> Path:
    torch.manual_seed(course.seed)
    deinterlacer = (start or Deinterlacer(DeinterlacerShape())).to(course.device)

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        return deinterlacer_lessons(material.corpus, material.compress, rng)

    losses = partial(deinterlacer_losses, deinterlacer)
    return train("deinterlacer", deinterlacer, losses, lessons, course)


def train_network(
    network: Network,
    degradations: Callable[[int, np.random.Generator], Degradation],
    material: Material,
    course: Course,
) -> Path:
    """One of the papers'. `degradations` draws so many."""
    network.to(course.device)

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        def clip(length: int, side: int) -> Tensor:
            sharp = material.corpus.plain_clip(length, side, rng)
            return sharp.view(length, -1, side, side)

        def drawn(count: int) -> Degradation:
            return degradations(count, rng)

        draw = partial(draw_pairs, network, clip, drawn, material.compress, rng)
        return network_lessons(network, draw, _NETWORK_CLIPS, rng, material.teacher)

    name, adam = f"{network.shape.name}-x{network.scale}", Adam(network.parameters(), 0.9)
    return train(
        name, network, network.losses, lessons, course, network.self_training_rate / 2, adam
    )
