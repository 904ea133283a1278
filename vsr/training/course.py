"""A long training, with checkpoints."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from vsr.models.base import Lesson
from vsr.priors import weights_file
from vsr.storing import save_weights
from vsr.training.adam import Adam
from vsr.training.loop import Schedule, fit
from vsr.training.soap import Soap

STEPS_PER_CHECKPOINT, RATE = 500, 1.5e-3


@dataclass(frozen=True)
class Course:
    """For how long to train a network, and where to keep it."""

    folder: Path
    steps: int
    seed: int
    device: torch.device
    report: Callable[[int, float], None]
    """Told the steps done and the recent loss, at each checkpoint."""
    variant: str = ""
    """Whatever else tells one training's checkpoints from another's."""


def train(
    name: str,
    network: nn.Module,
    losses: Callable[[Lesson], dict[str, Tensor]],
    lessons: Callable[[int, np.random.Generator], Iterator[Lesson]],
    course: Course,
    rate: float = RATE,
    optimizer: Adam | Soap | None = None,
) -> Path:
    """Each stretch between checkpoints has its own seed, so resuming changes nothing."""
    course.folder.mkdir(parents=True, exist_ok=True)
    weights = weights_file(course.folder, name)
    checkpoint = weights.with_suffix(
        f".seed{course.seed}-steps{course.steps}{course.variant}.checkpoint"
    )
    schedule = Schedule(course.steps, rate)
    optimizer, done = optimizer or Soap(network.parameters()), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=course.device)
        network.load_state_dict(saved["network"])
        optimizer.state = saved["optimizer"]
        done = saved["done"]

    while done < course.steps:
        steps = range(done, min(course.steps, done + STEPS_PER_CHECKPOINT))
        stretch = lessons(done, np.random.default_rng([course.seed, done]))
        history = fit(network, losses, stretch, optimizer.step, schedule.rates(steps))
        done = steps.stop
        unfinished = checkpoint.with_suffix(".partial")
        state = {"network": network.state_dict(), "optimizer": optimizer.state, "done": done}
        torch.save(state, unfinished)
        unfinished.replace(checkpoint)
        course.report(done, statistics.fmean(history))
    save_weights(network, weights, {"steps": course.steps, "seed": course.seed})
    return weights
