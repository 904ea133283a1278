"""Making a set of weights from a folder of sharp material."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pipeline.engine import claim_device
from pipeline.material import read_material
from pipeline.media.roundtrip import compress
from pipeline.settings import Device
from vsr.priors import NetworkSize
from vsr.training.corpus import Corpus
from vsr.training.pretraining import Course, train_cascade, train_estimator


def train(
    material: Path,
    folder: Path,
    *,
    size: NetworkSize,
    scale: int,
    steps: int,
    estimator_steps: int,
    seed: int,
    device: Device,
    report: Callable[[str, int, float], None],
) -> list[Path]:
    """Train each network that has steps to take, and return the files written."""
    where = claim_device(device)
    corpus = Corpus(read_material(material), where, seed)
    folder.mkdir(parents=True, exist_ok=True)
    trainers: dict[str, tuple[Callable[[Course], Path], int]] = {
        "estimator": (train_estimator, estimator_steps),
        "network": (partial(train_cascade, size, scale), steps),
    }
    return [
        trainer(Course(corpus, compress, folder, count, seed, where, partial(report, name)))
        for name, (trainer, count) in trainers.items()
        if count
    ]
