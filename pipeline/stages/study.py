"""Estimating a segment's degradation, and adapting the model to it, from a few runs of frames.

The parts of a long shot all study the same runs, so that no step shows between them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from pipeline.engine import Engine
from pipeline.job import Plan
from pipeline.manifest import Manifest
from pipeline.media.roundtrip import compress
from pipeline.stages.scan import load_manifest
from pipeline.stopwatch import Stopwatch
from vsr.colour import Picture
from vsr.degradation.estimator import pull_toward
from vsr.degradation.model import Degradation
from vsr.degradation.tiles import BLOCK_PX, sample_tiles
from vsr.models.base import Model, Trainable
from vsr.training.self_training import RUN_FRAMES, self_train

_STUDIED_RUNS = 4

Reader = Callable[[Sequence[int]], Iterator[Picture]]


@dataclass(frozen=True)
class Study:
    degradation: Degradation
    model: Model
    losses: list[float]
    fell_back: bool


_latest: dict[object, Study] = {}
"""A worker is given a shot's parts in turn, and studying them again would give the same."""


def study(plan: Plan, index: int, engine: Engine, read: Reader, watch: Stopwatch) -> Study:
    global _latest
    manifest, settings = load_manifest(plan), plan.job.settings
    stretch, scale = manifest.stretch(index), manifest.framing.scale
    if known := _latest.get(subject := (plan, stretch, engine)):
        return known
    runs = _sample_runs(manifest, index, read)
    with watch.stage("estimate"):
        tiles = sample_tiles([frame for run in runs for frame in run[::4]])
        estimate = pull_toward(engine.estimator.estimate(tiles), manifest.estimate)
        degradation = Degradation.of([estimate], scale, engine.device)
    model, losses, fell_back = engine.model(settings, scale), [], False
    if isinstance(model, Trainable) and (steps := settings.recipe.steps):
        with watch.stage("train"):
            rng = np.random.default_rng([settings.seed, stretch.start])
            adapted = self_train(model, runs, estimate, steps, compress, rng)
        model, losses, fell_back = adapted.model, adapted.losses, adapted.diverged
    known = Study(degradation, engine.complete(model, settings, scale), losses, fell_back)
    _latest = {subject: known}
    return known


def _sample_runs(manifest: Manifest, index: int, read: Reader) -> list[Tensor]:
    """Luma (T, H, W) from places spread over the stretch; no run spans a cut."""
    pieces = [
        shot[start : start + RUN_FRAMES]
        for shot in manifest.shots_within(manifest.stretch(index))
        for start in range(0, max(1, len(shot) - RUN_FRAMES + 1), RUN_FRAMES)
    ]
    places = (np.arange(_STUDIED_RUNS) + 0.5) / _STUDIED_RUNS * len(pieces)
    runs = [pieces[place] for place in np.unique(places.astype(int))]

    def keyframe(picture: int) -> int:
        return manifest.index.entries_up_to(manifest.schedule.sources[picture])

    # Decoding goes on from one run to the next, unless a keyframe lies between them.
    passes = [list(runs[0])]
    for run in runs[1:]:
        if keyframe(run.start) > keyframe(passes[-1][-1]):
            passes.append([])
        passes[-1] += run
    box = manifest.active[index].on_grid(BLOCK_PX)
    pictures = chain.from_iterable(map(read, passes))
    luma = (picture.luma[0, *box.slices].half() for picture in pictures)
    return [torch.stack(list(islice(luma, len(run)))) for run in runs]
