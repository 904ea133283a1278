"""The metrics that are measured only on request."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import torch
from torch import Tensor

from pipeline.attachments import Metric
from pipeline.errors import UsageError
from vsr.quality.base import Scorer
from vsr.quality.building import load_scorer


@contextmanager
def needing_backbone(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise UsageError(f"{name} needs upreel's `metrics` extra: {error}") from error
    except OSError as error:
        cause = "cannot fetch its backbone from Hugging Face"
        raise UsageError(f"{name} {cause}: {type(error).__name__}") from error


@lru_cache(maxsize=6)
def scorer_of(metric: Metric, device: torch.device) -> Scorer:
    weights = metric.weights.read() if metric.weights else None
    with needing_backbone(metric.name):
        try:
            return load_scorer(metric.name, weights).to(device)
        except ValueError as error:
            raise UsageError(f"{metric.name}: {error}") from error


@torch.inference_mode()
def judge(
    metrics: Sequence[Metric], picture: Tensor, compared: tuple[Tensor, Tensor]
) -> dict[str, float | None]:
    """Of RGB (3, H, W). Those that need a reference take `compared`: a picture, and its own."""
    scorers = {metric.name: scorer_of(metric, picture.device) for metric in metrics}
    return {
        name: scorer.score(*compared if scorer.needs_reference else (picture, picture))
        for name, scorer in scorers.items()
    }
