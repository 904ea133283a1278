"""A device and the weights on it: made once per worker, and used for many segments."""

from functools import cache
from threading import Lock

import torch

from pipeline.errors import UsageError
from pipeline.settings import Device, Settings
from pipeline.version import VERSION
from vsr import priors
from vsr.models.base import Model
from vsr.models.lanczos import Lanczos
from vsr.runtime import keep_freed_memory, pick_device


class Engine:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.version = f"{VERSION}+{priors.fingerprint()}"
        self.estimator = priors.load_estimator(device)
        self._load_cascade, self._loading = cache(priors.load_cascade), Lock()

    def model(self, settings: Settings, scale: int) -> Model:
        """Shared between segments, so not to be changed."""
        if settings.model == "lanczos":
            return Lanczos(scale).to(self.device)
        with self._loading:
            return self._load_cascade(settings.recipe.network, scale, self.device)


@cache
def load_engine(device: Device) -> Engine:
    return Engine(claim_device(device))


def claim_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("--device cuda: PyTorch finds no CUDA device here")
    keep_freed_memory()
    return pick_device(device)
