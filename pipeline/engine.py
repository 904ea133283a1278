"""A device and the weights on it: made once per worker, and used for many segments."""

import os
import socket
from functools import cache, lru_cache
from threading import Lock

import torch

from pipeline.attachments import Weights
from pipeline.errors import UsageError
from pipeline.settings import Device, Settings
from pipeline.version import VERSION
from vsr import priors
from vsr.building import build_method, build_network, restore_model
from vsr.models.base import Model
from vsr.models.deinterlacer import Deinterlacer
from vsr.models.extended import Extended
from vsr.models.mirrored import Mirrored
from vsr.networks.base import NetworkShape
from vsr.runtime import keep_freed_memory, pick_device


class Engine:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.version = f"{VERSION}+{priors.fingerprint()}"
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
        self.place = f"{socket.gethostname()} pid {os.getpid()}" + f" gpu {gpus}" * bool(gpus)
        self.estimator = priors.load_estimator(device)
        self._load_cascade = cache(priors.load_cascade)
        self._load_deinterlacer = cache(priors.load_deinterlacer)
        self._load_extender, self._loading = cache(priors.load_extender), Lock()

    def deinterlacer(self) -> Deinterlacer:
        with self._loading:
            return self._load_deinterlacer(self.device)

    def model(self, settings: Settings, scale: int) -> Model:
        """What self-training starts from. It is shared between segments, so not to be changed."""
        if not settings.trains:
            return build_method(settings.model, scale).to(self.device)
        with self._loading:
            if settings.weights:
                return load_weights(settings.weights, self.device)
            if settings.kind == "engine":
                return self._load_cascade(settings.recipe.network, self.device)
        shape = NetworkShape(settings.model, scale, settings.narrow)
        return build_network(shape, settings.seed).to(self.device)

    def complete(self, model: Model, settings: Settings, scale: int) -> Model:
        """`model`, with whatever else the preset and the scale call for."""
        # Above ×2 the output's pixels cost the most, which makes a second run cheap.
        if settings.recipe.mirrored or model.scale != scale:
            model = Mirrored(model)
        if model.scale != scale:
            with self._loading:
                model = Extended(model, self._load_extender(scale, self.device))
        return model


@lru_cache(maxsize=2)
def load_weights(weights: Weights, device: torch.device) -> Model:
    try:
        return restore_model(weights.read()).to(device)
    except ValueError as error:
        raise UsageError(f"{weights.location}: {error}") from error


@cache
def load_engine(device: Device) -> Engine:
    return Engine(claim_device(device))


def claim_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise UsageError("--device cuda: PyTorch finds no CUDA device here")
    keep_freed_memory()
    return pick_device(device)
