"""Weights as files: safetensors in half precision, with the network's shape in their metadata."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import nn

from vsr.shapes import stored_shape

N = TypeVar("N", bound=nn.Module)

FORMAT_VERSION = 1
_HALF_MAX = 65_504


def save_weights(network: Any, path: Path, training: dict[str, int]) -> None:
    """Store a module with its `shape`, and a note of how it was trained."""
    about = {"format_version": FORMAT_VERSION, "shape": asdict(network.shape), "training": training}
    tensors = {
        name: (
            own.half() if own.dtype == torch.float32 and own.abs().lt(_HALF_MAX).all() else own
        ).contiguous()
        for name, own in network.state_dict().items()
    }
    unfinished = path.with_suffix(".partial")
    save_file(tensors, unfinished, {"upreel": json.dumps(about)})
    unfinished.replace(path)


def restore(content: bytes, build: Callable[[dict[str, Any]], N], kind: str) -> N:
    """`build` makes the network of a shape."""
    try:
        network = build(stored_shape(content))
        network.load_state_dict(load(content))
    except (SafetensorError, KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"not the weights of upreel's {kind}") from error
    return network
