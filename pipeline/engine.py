"""A device with the weights loaded on it: made once per worker, and used for many segments."""

from dataclasses import dataclass
from functools import cache

import torch

from pipeline.errors import UsageError
from pipeline.settings import Device, Settings
from pipeline.version import VERSION
from vsr.models.base import Model
from vsr.models.lanczos import Lanczos
from vsr.priors import Priors, load_priors
from vsr.runtime import keep_freed_memory, pick_device


@dataclass(frozen=True)
class Engine:
    device: torch.device
    priors: Priors

    @property
    def version(self) -> str:
        return f"{VERSION}+{self.priors.fingerprint}"

    def model(self, settings: Settings) -> Model:
        if settings.model == "lanczos":
            return Lanczos(settings.scale).to(self.device)
        return self.priors.cascade


@cache
def load_engine(device: Device, settings: Settings) -> Engine:
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("--device cuda: PyTorch finds no CUDA device here")
    keep_freed_memory()
    where = pick_device(device)
    return Engine(where, load_priors(settings.recipe.network, settings.scale, where))
