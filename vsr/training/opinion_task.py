"""Teaching a scorer people's opinions of pictures."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from vsr.models.base import Lesson
from vsr.quality.base import CROP_PX, LearnedScorer, crop_at
from vsr.quality.metaiqa import MetaIqa
from vsr.training.adam import Adam
from vsr.training.course import Course, train

_CROPS, _USUAL_SPREAD = 12, 0.08
_TASK_STEPS, _TASKS, _META_SHARE = 4, 5, 0.2


@dataclass(frozen=True)
class Opinion:
    read: Callable[[], Tensor]
    """Gives uint8 RGB (N, 3, H, W): the picture, and then its reference if it has one."""
    score: float
    spread: float | None
    distortion: str


def train_scorer(scorer: LearnedScorer, opinions: Sequence[Opinion], course: Course) -> Path:
    scorer.to(course.device)
    kinds = defaultdict(list)
    for opinion in opinions:
        kinds[opinion.distortion].append(opinion)
    tasks, round_steps = list(kinds.values()), _TASK_STEPS * _TASKS
    is_meta = isinstance(scorer, MetaIqa) and len(tasks) > 1
    meta_steps = is_meta * int(course.steps * _META_SHARE / round_steps) * round_steps

    def lessons(first_step: int, rng: np.random.Generator) -> Iterator[Lesson]:
        for step in count(first_step, _TASK_STEPS):
            pool = tasks[rng.integers(len(tasks))] if step < meta_steps else opinions
            for _ in range(_TASK_STEPS):
                chosen = [pool[index] for index in rng.integers(len(pool), size=_CROPS)]
                lesson = _lesson(scorer, chosen, rng)
                yield {name: values.to(course.device) for name, values in lesson.items()}

    optimizer = _Reptile(list(scorer.parameters()), meta_steps)
    return train(scorer.shape.name, scorer, scorer.losses, lessons, course, scorer.rate, optimizer)


def _lesson(scorer: LearnedScorer, chosen: list[Opinion], rng: np.random.Generator) -> Lesson:
    def cropped(pictures: Tensor) -> Tensor:
        top, left = (int(rng.integers(max(0, side - CROP_PX) + 1)) for side in pictures.shape[2:])
        crops = crop_at(pictures, top, left)[[0, -1]]
        return crops.flip(3) if rng.random() < 0.5 else crops

    pictures, references = (torch.stack([cropped(own.read()) for own in chosen]) / 255).unbind(1)
    low, span = scorer.shape.low, scorer.shape.high - scorer.shape.low
    spreads = [own.spread / span if own.spread else _USUAL_SPREAD for own in chosen]
    return {
        "pictures": pictures,
        "references": references,
        "opinions": torch.tensor([(own.score - low) / span for own in chosen]),
        "spreads": torch.tensor(spreads),
    }


class _Reptile(Adam):
    """For `meta_steps`, each task starts from the same weights, which then move to their mean."""

    def __init__(self, parameters: list[Tensor], meta_steps: int) -> None:
        super().__init__(parameters, 0.9)
        self._meta_steps, self._start, self._ends = meta_steps, torch.empty(0), list[Tensor]()

    @torch.no_grad()
    def step(self, rate: float) -> None:
        done = self.state["steps"]
        if done < self._meta_steps and done % (_TASK_STEPS * _TASKS) == 0:
            self._start, self._ends = self._weights(), []
        super().step(rate)
        if done < self._meta_steps and (done + 1) % _TASK_STEPS == 0:
            self._ends.append(self._weights())
            weights = torch.stack(self._ends).mean(0) if self._ends[_TASKS - 1 :] else self._start
            sizes = [own.numel() for own in self._parameters]
            for own, values in zip(self._parameters, weights.split(sizes), strict=True):
                own.copy_(values.view(own.shape))

    def _weights(self) -> Tensor:
        return torch.cat([own.flatten() for own in self._parameters])
