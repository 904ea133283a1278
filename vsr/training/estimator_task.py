"""What the estimator is trained on, and toward."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from vsr.degradation.estimator import Estimator
from vsr.degradation.kernels import family_response, kernel_response
from vsr.degradation.model import Compressor, Degradation
from vsr.degradation.tiles import TILE_PX, cut_tiles, tile_features
from vsr.models.base import Lesson
from vsr.training.corpus import Corpus
from vsr.training.pairs import make_pairs, random_degradation, sharp_side

_VIEW_PX = 5 * TILE_PX
_SCALE = 2  # estimates are in input pixels, so what is learned at one scale serves all
_SPECTRUM = 32  # frequencies along each axis


def estimator_examples(
    corpus: Corpus, count: int, compress: Compressor, rng: np.random.Generator
) -> Lesson:
    examples = [_example(corpus, compress, rng) for _ in range(count)]
    return {name: torch.stack([example[name] for example in examples]) for name in examples[0]}


def _example(corpus: Corpus, compress: Compressor, rng: np.random.Generator) -> Lesson:
    actual = random_degradation(rng)
    # A codec's predicted frames differ from its first, so it gets a few.
    length = int(rng.integers(1, 5)) if actual.compression else 1
    side = sharp_side(_VIEW_PX + 16, _SCALE)
    # Softness that is in the truth must not be read as blur to undo.
    if rng.random() < (0.1 if any(actual.covariance) else 0.35):
        sharp = corpus.soft_clip(length, side, rng)
    else:
        sharp = corpus.clip(length, side, rng, soft_share=0.2)
    known = Degradation.of([actual], _SCALE, sharp.device)
    pairs = make_pairs(sharp[None, :, None], known, known, _SCALE, compress, rng)
    time = int(rng.integers(min(1, length - 1), length))
    y, x = rng.integers(16, size=2) * (rng.random() < 0.2)
    view = pairs.degraded[0, time, :, y : y + _VIEW_PX, x : x + _VIEW_PX].clone()
    truth = pairs.sharp[0, time, 0]
    if rng.random() < 0.15:
        # Letterbox bars and blank skies say nothing, and must not sway the reading.
        rows = TILE_PX * int(rng.integers(1, 3))
        view[:, :rows] = float(rng.choice([0, 16, 235]))
    frequencies = torch.fft.fftfreq(_SPECTRUM, device=truth.device)
    return {
        "features": tile_features(cut_tiles(view)).half(),
        "power": _power(truth, _SPECTRUM),
        "response": kernel_response(pairs.degradation.kernel, frequencies)[0],
        "levels": truth.new_tensor([actual.noise, actual.compression]),
    }


def _power(picture: Tensor, side: int) -> Tensor:
    patches = picture.unfold(0, side, side).unfold(1, side, side).flatten(0, 1)
    window = torch.hann_window(side, device=picture.device)
    window = window[:, None] * window / window.square().sum()
    spectra = torch.fft.fft2((patches - patches.mean((1, 2), keepdim=True)) * window)
    return (spectra.real**2 + spectra.imag**2).mean(0) + 1e-3


def estimator_lessons(examples: Lesson, size: int, rng: np.random.Generator) -> Iterator[Lesson]:
    while True:
        chosen = torch.from_numpy(rng.integers(len(examples["features"]), size=size))
        yield {name: values[chosen.to(values.device)] for name, values in examples.items()}


def estimator_losses(estimator: Estimator, lesson: Lesson) -> dict[str, Tensor]:
    """The kernel is judged by the picture that it would restore, not by its taps."""
    reading = estimator(lesson["features"].float())
    power, actual = lesson["power"], lesson["response"]
    frequencies = torch.fft.fftfreq(power.shape[-1], device=power.device)
    believed = family_response(reading.covariance, reading.blend, _SCALE, frequencies)
    floor = (lesson["levels"].square().sum(1) + 1 / 12)[:, None, None] * _SCALE**2

    def with_aliases(spectrum: Tensor) -> Tensor:
        bands = spectrum.unflatten(2, (_SCALE, -1)).unflatten(1, (_SCALE, -1))
        return bands.sum((1, 3)).repeat(1, _SCALE, _SCALE)

    wiener = power * believed / (with_aliases(power * believed**2) + floor)
    observed = with_aliases(power * actual**2) + floor
    error = (power - 2 * wiener * actual * power + wiener**2 * observed).mean((1, 2))
    levels = torch.stack([reading.noise, reading.compression], 1)
    level_error = (levels + 0.5).log() - (lesson["levels"] + 0.5).log()
    return {
        "picture": (error + 0.5).log().mean(),
        "kernel": ((believed - actual).square().mean((1, 2)) + 1e-5).sqrt().mean(),
        "levels": (level_error.square() + 0.01).sqrt().mean() * 0.5,
    }
