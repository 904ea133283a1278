"""Estimating a segment's degradation, and adapting the model to it, from a few runs of frames.

The parts of a long shot all study the same runs, so that no step shows between them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import torch
from torch import Tensor

from pipeline.adaptation import Student, Study
from pipeline.engine import Engine
from pipeline.job import Plan
from pipeline.manifest import Manifest
from pipeline.stages.scan import load_manifest
from pipeline.stopwatch import Stopwatch
from vsr.colour import Picture, model_planes
from vsr.degradation.tiles import BLOCK_PX

Reader = Callable[[Sequence[int]], Iterator[Picture]]

_latest: dict[object, Study] = {}
"""A worker is given a shot's parts in turn, and studying them again would give the same."""


def study(plan: Plan, index: int, engine: Engine, read: Reader, watch: Stopwatch) -> Study:
    global _latest
    manifest = load_manifest(plan)
    stretch = manifest.stretch(index)
    if (known := _latest.get(subject := (plan, stretch, engine))) is None:
        student = Student(engine, plan.job.settings, manifest.framing.scale, manifest.estimate)
        known = student.study(_read_runs(manifest, index, read, student), stretch, watch)
        _latest = {subject: known}
    return known


def _read_runs(manifest: Manifest, index: int, read: Reader, student: Student) -> list[Tensor]:
    box = manifest.active[index].on_grid(BLOCK_PX)
    runs = student.runs(manifest.shots_within(manifest.stretch(index)), math.prod(box.size))

    def keyframe(picture: int) -> int:
        return manifest.index.entries_up_to(manifest.schedule.sources[picture])

    # Decoding goes on from one run to the next, unless a keyframe lies between them.
    passes = [list(runs[0])]
    for run in runs[1:]:
        if keyframe(run.start) > keyframe(passes[-1][-1]):
            passes.append([])
        passes[-1] += run
    pictures, grid = chain.from_iterable(map(read, passes)), manifest.picture.chroma_grid
    planes = (
        model_planes(own, student.model.needs, grid)[:, *box.slices].half() for own in pictures
    )
    return [torch.stack(list(islice(planes, len(run)))) for run in runs]
