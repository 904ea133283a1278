"""Making weights from a folder of sharp material."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from pipeline.engine import claim_device
from pipeline.errors import UsageError
from pipeline.material import read_material
from pipeline.media.roundtrip import compress
from pipeline.settings import Device, NetworkName
from vsr import priors
from vsr.training.corpus import Corpus
from vsr.training.growth import grow
from vsr.training.pretraining import (
    Course,
    train_cascade,
    train_deinterlacer,
    train_estimator,
    train_extender,
)


def train(
    material: Path,
    folder: Path,
    *,
    network: NetworkName,
    steps: int,
    start: Path | None,
    seed: int,
    device: Device,
    report: Callable[[int, float], None],
) -> Path:
    """Train one network, from nothing or from the weights in `start`, and return its file."""
    where = claim_device(device)
    try:
        trainer = _trainer(network, start, where)
    except ValueError as error:
        raise UsageError(f"{start}: {error}") from error
    corpus = Corpus(read_material(material), where, seed)
    folder.mkdir(parents=True, exist_ok=True)
    return trainer(Course(corpus, compress, folder, steps, seed, where, report))


def _trainer(
    network: NetworkName, start: Path | None, device: torch.device
) -> Callable[[Course], Path]:
    match network:
        case "estimator":
            return partial(train_estimator, start=priors.read_estimator(start) if start else None)
        case "deinterlacer":
            return partial(
                train_deinterlacer, start=priors.read_deinterlacer(start) if start else None
            )
        case "x3" | "x4":
            doubler = priors.read_cascade(start) if start else priors.load_cascade("medium", device)
            return partial(train_extender, int(network[1]), doubler)
        case _:
            shape = priors.SHAPES[network]
            heir = grow(priors.read_cascade(start), shape) if start else None
            return partial(train_cascade, network, start=heir)
