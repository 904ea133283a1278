"""Training the priors from nothing, resumably."""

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
from vsr.priors import NetworkSize, cascade_file, cascade_shape, estimator_file, save_weights
from vsr.training.cascade_task import cascade_lessons
from vsr.training.corpus import Corpus
from vsr.training.estimator_task import estimator_examples, estimator_lessons, estimator_losses
from vsr.training.loop import Schedule, fit
from vsr.training.soap import Soap

_STEPS_PER_CHECKPOINT = 500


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


def train_estimator(course: Course) -> Path:
    torch.manual_seed(course.seed)
    estimator = Estimator(EstimatorShape()).to(course.device)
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
    return _train(estimator_file(course.folder), estimator, losses, lessons, course)


def train_cascade(size: NetworkSize, scale: int, course: Course) -> Path:
    torch.manual_seed(course.seed)
    cascade = Cascade(cascade_shape(size, scale)).to(course.device)

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        progress = first_step / course.steps
        return cascade_lessons(cascade, course.corpus, course.compress, progress, rng)

    return _train(
        cascade_file(course.folder, size, scale), cascade, cascade.losses, lessons, course
    )


def _train(
    weights: Path,
    network: Estimator | Cascade,
    losses: Callable[[Lesson], dict[str, Tensor]],
    lessons: Callable[[int, np.random.Generator], Iterator[Lesson]],
    course: Course,
) -> Path:
    """Each stretch between checkpoints has its own seed, so resuming changes nothing."""
    checkpoint = weights.with_suffix(f".seed{course.seed}-steps{course.steps}.checkpoint")
    schedule = Schedule(course.steps, peak=1.5e-3)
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
