"""Making the models of the roster."""

from pkgutil import resolve_name
from typing import Any

import torch

from vsr.models.base import Model, Trainable
from vsr.models.cascade import Cascade, CascadeShape
from vsr.networks.base import Network, NetworkShape
from vsr.roster import ROSTER
from vsr.seeding import seeded
from vsr.shapes import owner
from vsr.storing import restore


def build_network(shape: NetworkShape, seed: int = 0) -> Network:
    with seeded(seed):
        return resolve_name(ROSTER[shape.name].home)(shape).to(memory_format=torch.channels_last)


def build_method(name: str, scale: int) -> Model:
    """One with no weights."""
    return resolve_name(ROSTER[name].home)(scale)


def restore_model(content: bytes) -> Trainable:
    """A cascade or one of the papers' networks, from its file."""

    def build(shape: dict[str, Any]) -> Trainable:
        is_cascade = owner(shape) == "cascade"
        return (
            Cascade(CascadeShape(**shape)) if is_cascade else build_network(NetworkShape(**shape))
        )

    return restore(content, build, "models")
