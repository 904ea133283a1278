"""Keller, Lauze and Nielsen: a run of frames and their flow, solved together."""

from collections.abc import Iterator

import torch
from torch import Tensor

from vsr.classical.base import Classical, Evidence, total_variation
from vsr.classical.imaging import Motion
from vsr.classical.solvers import Term, minimise
from vsr.degradation.model import Degradation
from vsr.models.base import State
from vsr.motion.variational import papenberg

_RUN_FRAMES, _ROUNDS = 7, 2
_CONSTRAINT, _STEADINESS = 5.0, 1 / 40


class AlongFlow:
    """The change from each scene to the next, following the motion."""

    def __init__(self, motion: Motion) -> None:
        self._motion = motion

    def __call__(self, scenes: Tensor) -> Tensor:
        return self._motion(scenes[1:]) - scenes[:-1]

    def adjoint(self, changes: Tensor) -> Tensor:
        scenes = torch.cat([torch.zeros_like(changes[:1]), self._motion.adjoint(changes)])
        scenes[:-1] -= changes
        return scenes


class Keller(Classical):
    def forward(
        self, frames: Tensor, wanted: range, degradation: Degradation, state: State
    ) -> Iterator[Tensor]:
        for start in wanted[::_RUN_FRAMES]:
            stop, first = min(wanted.stop, start + _RUN_FRAMES), max(0, start - self.needs.past)
            (run,) = frames[:, first : stop + self.needs.future]
            evidence = Evidence.of(run, degradation, self.scale)
            pictures = evidence.camera.picture(self._reconstruct(evidence))
            yield from pictures[start - first : stop - first].split(1)

    def _reconstruct(self, evidence: Evidence) -> Tensor:
        camera, seen = evidence.camera, evidence.frames
        scenes = camera.enlarged(seen)
        for _ in range(_ROUNDS):
            terms = [evidence.fit(camera, _CONSTRAINT), total_variation()]
            if len(seen) > 1:
                along = AlongFlow(Motion(papenberg(seen[:-1], seen[1:]), camera))
                terms.append(Term(along, 0, _STEADINESS * 4, 4.0))
            scenes = minimise(scenes, terms, rounds=1, steps=10)
            seen = camera(scenes)
        return scenes
