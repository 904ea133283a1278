"""Finding the degradation of some frames, and adapting a model to them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import Tensor

from pipeline.engine import Engine
from pipeline.media.roundtrip import compress
from pipeline.settings import Settings
from pipeline.stopwatch import Stopwatch
from vsr.degradation.estimator import pull_toward
from vsr.degradation.kernelgan import kernelgan
from vsr.degradation.kernels import centred
from vsr.degradation.model import BICUBIC, Degradation, Estimate
from vsr.degradation.tiles import sample_tiles
from vsr.models.base import Model, Trainable
from vsr.networks.base import Network
from vsr.roster import ROSTER
from vsr.training.self_learning import Method, self_learn
from vsr.training.self_training import RUN_FRAMES, self_train

_STUDIED_RUNS, _SHORTEST_LEARNING_RUN, _STUDIED_SAMPLES = 4, 11, 200_000_000


@dataclass(frozen=True)
class Study:
    degradation: Degradation
    model: Model
    losses: list[float]
    fell_back: bool


@dataclass(frozen=True)
class Student:
    """What all the stretches of a title share."""

    engine: Engine
    settings: Settings
    scale: int
    overall: Estimate
    """Of the whole title."""

    @cached_property
    def model(self) -> Model:
        return self.engine.model(self.settings, self.scale)

    def runs(self, shots: list[range], pixels: int) -> list[range]:
        """The frames to study, from places spread over a stretch; no run spans a cut."""
        model, length = self.model, RUN_FRAMES
        if isinstance(model, Network):
            # Long enough for every dilation of time, as far as memory allows.
            clip = model.frames + model.extra_frames
            fitting = _STUDIED_SAMPLES // (_STUDIED_RUNS * model.planes * pixels)
            length = max(
                clip, min(fitting, max(_SHORTEST_LEARNING_RUN, (clip - 1) * model.scale + 1))
            )
        pieces = [
            shot[start : start + length]
            for shot in shots
            for start in range(0, max(1, len(shot) - length + 1), length)
        ]
        places = (np.arange(_STUDIED_RUNS) + 0.5) / _STUDIED_RUNS * len(pieces)
        return [pieces[place] for place in np.unique(places.astype(int))]

    def study(self, runs: list[Tensor], stretch: range, watch: Stopwatch) -> Study:
        """From the model's planes (T, C, H, W) of each run."""
        model, settings = self.model, self.settings
        luma, rng = (
            [run[:, 0] for run in runs],
            np.random.default_rng([settings.seed, stretch.start]),
        )
        with watch.stage("estimate"):
            degradation = self._degradation([frame for run in luma for frame in run[::4]], rng)
        losses, fell_back = list[float](), False
        if isinstance(model, Trainable) and (steps := settings.recipe.steps):
            with watch.stage("train"):
                if isinstance(model, Network):
                    method = Method(steps, bool(settings.weights), settings.temporal_augmentation)
                    adapted = self_learn(model, runs, degradation, method, compress, rng)
                else:
                    seen = degradation.rescaled(self.scale, model.scale)
                    adapted = self_train(model, luma, seen, steps, compress, rng)
            model, losses, fell_back = adapted.model, adapted.losses, adapted.diverged
        return Study(
            degradation, self.engine.complete(model, settings, self.scale), losses, fell_back
        )

    def _degradation(self, frames: list[Tensor], rng: np.random.Generator) -> Degradation:
        blur, estimate = self.settings.blur, BICUBIC
        # As published, SLVSR uses no weights of anyone's, and so knows nothing of noise.
        if "learned" in (blur, ROSTER[self.settings.model].kernel):
            estimate = pull_toward(
                self.engine.estimator.estimate(sample_tiles(frames)), self.overall
            )
        if blur == "bicubic":
            estimate = replace(BICUBIC, noise=estimate.noise, compression=estimate.compression)
        degradation = Degradation.of([estimate], self.scale, self.engine.device)
        if blur == "kernelgan":
            return replace(degradation, kernel=kernelgan(frames, self.scale, rng)[None])
        if isinstance(blur, tuple):
            taps = degradation.kernel.new_tensor(blur)
            return replace(degradation, kernel=centred(taps, self.scale)[None])
        return degradation
