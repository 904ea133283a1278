"""The trained networks that the engine starts from, and their files."""

import hashlib
from pathlib import Path
from typing import Any, Literal, TypeVar

import torch

from vsr.degradation.estimator import Estimator, EstimatorShape
from vsr.models.cascade import Cascade, CascadeShape
from vsr.models.deinterlacer import Deinterlacer, DeinterlacerShape
from vsr.models.extended import Extender, ExtenderShape
from vsr.storing import restore

P = TypeVar("P", Estimator, Cascade, Extender, Deinterlacer)
NetworkSize = Literal["small", "medium", "large"]

SHIPPED = Path(__file__).with_name("weights")
SHAPES: dict[NetworkSize, CascadeShape] = {
    "small": CascadeShape(16, (), (1, 2, 1), precise_motion=False),
    "medium": CascadeShape(32, (2, 1), (1, 2, 1, 1)),
    "large": CascadeShape(64, (2, 1, 1), (1, 2, 1, 1, 3)),
}


def weights_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.safetensors"


def load_estimator(device: torch.device) -> Estimator:
    return read_estimator(weights_file(SHIPPED, "estimator")).to(device)


def load_cascade(size: NetworkSize, device: torch.device) -> Cascade:
    return read_cascade(weights_file(SHIPPED, size)).to(device)


def load_extender(scale: int, device: torch.device) -> Extender:
    return _read(weights_file(SHIPPED, f"x{scale}"), Extender, ExtenderShape).to(device)


def load_deinterlacer(device: torch.device) -> Deinterlacer:
    return read_deinterlacer(weights_file(SHIPPED, "deinterlacer")).to(device)


def read_deinterlacer(path: Path) -> Deinterlacer:
    return _read(path, Deinterlacer, DeinterlacerShape)


def read_estimator(path: Path) -> Estimator:
    return _read(path, Estimator, EstimatorShape)


def read_cascade(path: Path) -> Cascade:
    return _read(path, Cascade, CascadeShape)


def fingerprint() -> str:
    """Changes whenever any of the shipped weights do."""
    files = sorted(SHIPPED.glob("*.safetensors"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def _read(path: Path, kind: type[P], shape_kind: type[Any]) -> P:
    return restore(
        path.read_bytes(), lambda shape: kind(shape_kind(**shape)), kind.__name__.lower()
    )
