"""The trained networks that the engine starts from, and their files."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from vsr.degradation.estimator import Estimator, EstimatorShape
from vsr.models.cascade import Cascade, CascadeShape

NetworkSize = Literal["small", "large"]

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("weights")


def cascade_shape(size: NetworkSize, scale: int) -> CascadeShape:
    """The shape that training starts from. Larger scales have more phases to put out."""
    extra = 0 if scale == 2 else 16
    if size == "small":
        return CascadeShape(
            scale,
            16 + extra,
            backward_dilations=(),
            forward_dilations=(1, 2, 1),
            precise_motion=False,
        )
    return CascadeShape(scale, 32 + extra)


def estimator_file(folder: Path) -> Path:
    return folder / "estimator.safetensors"


def cascade_file(folder: Path, size: NetworkSize, scale: int) -> Path:
    return folder / f"{size}-x{scale}.safetensors"


def save_weights(network: Estimator | Cascade, path: Path, training: dict[str, int]) -> None:
    """Store a network with its shape, and a note of how it was trained."""
    about = {"format_version": FORMAT_VERSION, "shape": asdict(network.shape), "training": training}
    save_file(network.state_dict(), path, {"upreel": json.dumps(about)})


def load_estimator(device: torch.device, folder: Path = SHIPPED) -> Estimator:
    path = estimator_file(folder)
    estimator = Estimator(EstimatorShape(**_stored_shape(path)))
    estimator.load_state_dict(load_file(path))
    return estimator.to(device)


def load_cascade(
    size: NetworkSize, scale: int, device: torch.device, folder: Path = SHIPPED
) -> Cascade:
    path = cascade_file(folder, size, scale)
    cascade = Cascade(CascadeShape(**_stored_shape(path)))
    cascade.load_state_dict(load_file(path))
    return cascade.to(device)


def fingerprint() -> str:
    """Changes whenever any of the shipped weights do."""
    files = sorted(SHIPPED.glob("*.safetensors"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def _stored_shape(path: Path) -> dict[str, Any]:
    with safe_open(path, "pt") as stored:
        return json.loads(stored.metadata()["upreel"])["shape"]
