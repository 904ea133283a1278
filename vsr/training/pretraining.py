"""Training the priors, resumably."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vsr.degradation.estimator import Estimator, EstimatorShape
from vsr.degradation.model import Compressor
from vsr.models.base import Lesson
from vsr.models.cascade import Cascade
from vsr.models.deinterlacer import Deinterlacer, DeinterlacerShape
from vsr.models.extended import Extended, Extender, ExtenderShape
from vsr.priors import SHAPES, NetworkSize, Prior, save_weights, weights_file
from vsr.training.cascade_task import cascade_lessons
from vsr.training.corpus import Corpus
from vsr.training.deinterlacer_task import deinterlacer_lessons, deinterlacer_losses
from vsr.training.estimator_task import estimator_examples, estimator_lessons, estimator_losses
from vsr.training.loop import Schedule, fit
from vsr.training.soap import Soap

_STEPS_PER_CHECKPOINT = 500
_RATE = 1.5e-3


@dataclass(frozen=True)
class Course:
    """What to train a network on, for how long, and where to keep it."""

    corpus: Corpus
    compress: Compressor
    folder: Path
    steps: int
    seed: int
    device: torch.device
    report: Callable[[int, float], None]
    """Told the steps done and the recent loss, at each checkpoint."""


def train_estimator(course: Course, start: Estimator | None = None) -> Path:
    torch.manual_seed(course.seed)
    estimator = (start or Estimator(EstimatorShape())).to(course.device)
    bank: list[Lesson] = []

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        # An example costs far more to make than to learn from, so each joins a growing bank.
        wanted = min(course.steps, first_step + 2 * _STEPS_PER_CHECKPOINT)
        while (done := len(bank) * _STEPS_PER_CHECKPOINT) < wanted:
            count = 8 * min(_STEPS_PER_CHECKPOINT, course.steps - done)
            own = np.random.default_rng([course.seed, done, 1])
            bank.append(estimator_examples(course.corpus, count, course.compress, own))
        examples = {name: torch.cat([part[name] for part in bank]) for name in bank[0]}
        return estimator_lessons(examples, 96, rng)

    losses = partial(estimator_losses, estimator)
    return _train("estimator", estimator, losses, lessons, course)


def train_cascade(size: NetworkSize, course: Course, start: Cascade | None = None) -> Path:
    """From nothing, or going on from `start`."""
    torch.manual_seed(course.seed)
    cascade = (start or Cascade(SHAPES[size])).to(course.device)
    # Trained weights skip the easy lessons, and move more gently the wider they are.
    head_start, rate = (0.5, _RATE * min(1, 22 / cascade.shape.width)) if start else (0, _RATE)

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        progress = head_start + (1 - head_start) * first_step / course.steps
        return cascade_lessons(cascade, course.corpus, course.compress, progress, rng)

    return _train(size, cascade, cascade.losses, lessons, course, rate)


def train_extender(scale: int, doubler: Cascade, course: Course) -> Path:
    torch.manual_seed(course.seed)
    extender = Extender(ExtenderShape(scale))
    model = Extended(doubler, extender).to(course.device)

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        return cascade_lessons(model, course.corpus, course.compress, 0, rng)

    return _train(f"x{scale}", extender, model.losses, lessons, course)


def train_deinterlacer(course: Course, start: Deinterlacer | None = None) -> Path:
    torch.manual_seed(course.seed)
    deinterlacer = (start or Deinterlacer(DeinterlacerShape())).to(course.device)

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        return deinterlacer_lessons(course.corpus, course.compress, rng)

    losses = partial(deinterlacer_losses, deinterlacer)
    return _train("deinterlacer", deinterlacer, losses, lessons, course)


def _train(
    name: str,
    network: Prior,
    losses: Callable[[Lesson], dict[str, Tensor]],
    lessons: Callable[[int, np.random.Generator], Iterator[Lesson]],
    course: Course,
    rate: float = _RATE,
) -> Path:
    """Each stretch between checkpoints has its own seed, so resuming changes nothing."""
    weights = weights_file(course.folder, name)
    checkpoint = weights.with_suffix(f".seed{course.seed}-steps{course.steps}.checkpoint")
    schedule = Schedule(course.steps, rate)
    optimizer, done = Soap(network.parameters()), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=course.device)
        network.load_state_dict(saved["network"])
        optimizer.state = saved["optimizer"]
        done = saved["done"]

    while done < course.steps:
        steps = range(done, min(course.steps, done + _STEPS_PER_CHECKPOINT))
        stretch = lessons(done, np.random.default_rng([course.seed, done]))
        history = fit(network, losses, stretch, optimizer.step, schedule, steps)
        done = steps.stop
        unfinished = checkpoint.with_suffix(".partial")
        state = {"network": network.state_dict(), "optimizer": optimizer.state, "done": done}
        torch.save(state, unfinished)
        unfinished.replace(checkpoint)
        course.report(done, statistics.fmean(history))
    save_weights(network, weights, {"steps": course.steps, "seed": course.seed})
    return weights
