"""Making weights from a user's material."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self, cast, get_args

import numpy as np
import torch

from pipeline.attachments import LearnedScorerName, Weights
from pipeline.choices import Choice, Choices, validated
from pipeline.digest import digest
from pipeline.engine import claim_device, load_weights
from pipeline.errors import UsageError
from pipeline.material import read_material
from pipeline.media.roundtrip import compress
from pipeline.settings import Device, Settings
from pipeline.wording import suggestion
from vsr import priors
from vsr.building import build_network
from vsr.degradation.kernels import centred
from vsr.degradation.model import BICUBIC, Degradation
from vsr.models.base import Model
from vsr.networks.base import Network, NetworkShape
from vsr.roster import ROSTER
from vsr.training import pretraining
from vsr.training.corpus import Corpus
from vsr.training.course import Course
from vsr.training.growth import grow
from vsr.training.pairs import random_degradation
from vsr.training.pretraining import Material

_UPSCALERS = (*priors.SHAPES, "x3", "x4")
_PAPERS = tuple(name for name, entry in ROSTER.items() if entry.kind == "network")
_SCORERS = ("niqe", *get_args(LearnedScorerName))
_NAMES = (*_UPSCALERS, "estimator", "deinterlacer", *_PAPERS, *_SCORERS)


@dataclass(frozen=True)
class Task:
    network: str
    steps: int
    start: str | None
    teacher: str | None
    settings: Settings

    @classmethod
    def of(
        cls,
        network: str,
        steps: int | None,
        start: str | None,
        teacher: str | None,
        choices: Choices,
    ) -> Self:
        if (name := network.lower()) not in _NAMES:
            raise UsageError(f"--network: none is called {network}{suggestion(name, _NAMES)}")
        if teacher and name not in (*_UPSCALERS, *_PAPERS):
            raise UsageError(f"--teacher: {name} makes no pictures that it could learn")
        if start and name in _SCORERS:
            raise UsageError("--start: a scorer always starts from its backbone")
        if name in _PAPERS:
            choices = {**choices, "model": Choice(name, "--network")}
            choices |= {"weights": Choice(start, "--start")} if start else {}
        elif unused := [choices[key] for key in ("scale", "kernel", "narrow") if key in choices]:
            raise UsageError(f"{unused[0].origin} is for the papers' networks only")
        settings = validated(Settings, choices)
        if settings.kernel == "kernelgan":
            raise UsageError(
                "--kernel: to train on, give bicubic, a file, or learned for all kinds"
            )
        return cls(name, steps or (1000 if name in _SCORERS else 40_000), start, teacher, settings)


def train(
    material: Path, folder: Path, task: Task, device: Device, report: Callable[[int, float], None]
) -> Path:
    """Train one network, and return its file."""
    where = claim_device(device)
    variant = digest(material.resolve(), task.settings.key, task.start, task.teacher)[:6]
    course = Course(folder, task.steps, task.settings.seed, where, report, f"-{variant}")
    if task.network in _SCORERS:
        from upreel.scorer_training import train_scorer

        return train_scorer(task.network, material, course)
    if not material.is_dir():
        raise UsageError(f"{material}: is not a folder")
    teacher = _teacher(task, where)
    try:
        trainer, in_colour = _trainer(task, where)
    except (ValueError, OSError) as error:
        raise UsageError(f"{task.start}: {getattr(error, 'strerror', error)}") from error
    corpus = Corpus(read_material(material, in_colour), where, course.seed)
    return trainer(Material(corpus, compress, teacher), course)


def _teacher(task: Task, device: torch.device) -> Model | None:
    if task.teacher is None:
        return None
    location = task.teacher
    if location in priors.SHAPES:
        location = str(priors.weights_file(priors.SHIPPED, location))
    try:
        teacher = load_weights(Weights.model_validate(location), device)
    except ValueError as error:
        raise UsageError(f"--teacher: {task.teacher} cannot be read") from error
    scale = {"x3": 3, "x4": 4}.get(task.network, task.settings.scale)
    if teacher.scale != scale:
        raise UsageError(f"--teacher: {task.teacher} enlarges by {teacher.scale}, not by {scale}")
    return teacher


def _trainer(task: Task, device: torch.device) -> tuple[Callable[[Material, Course], Path], bool]:
    """With whether it learns colour."""
    name, settings, start = task.network, task.settings, task.start and Path(task.start)
    if name in _PAPERS:
        if settings.weights:
            network = cast(Network, load_weights.__wrapped__(settings.weights, device))
        else:
            network = build_network(
                NetworkShape(name, settings.scale, settings.narrow), settings.seed
            )
        draw = partial(_degradations, settings, device)
        return partial(pretraining.train_network, network, draw), network.planes > 1
    if name == "estimator":
        estimator = priors.read_estimator(start) if start else None
        return partial(pretraining.train_estimator, start=estimator), False
    if name == "deinterlacer":
        deinterlacer = priors.read_deinterlacer(start) if start else None
        return partial(pretraining.train_deinterlacer, start=deinterlacer), False
    if name in priors.SHAPES:
        heir = grow(priors.read_cascade(start), priors.SHAPES[name]) if start else None
        return partial(pretraining.train_cascade, name, start=heir), False
    doubler = priors.read_cascade(start) if start else priors.load_cascade("medium", device)
    return partial(pretraining.train_extender, int(name[1]), doubler), False


def _degradations(
    settings: Settings, device: torch.device, count: int, rng: np.random.Generator
) -> Degradation:
    """Bicubic, as in the papers, unless the settings say otherwise."""
    is_varied = settings.kernel == "learned"
    estimates = [random_degradation(rng) if is_varied else BICUBIC for _ in range(count)]
    degradation = Degradation.of(estimates, settings.scale, device)
    if isinstance(settings.kernel, tuple):
        kernel = centred(torch.tensor(settings.kernel, device=device), settings.scale)
        return replace(degradation, kernel=kernel.expand(count, -1, -1))
    return degradation
