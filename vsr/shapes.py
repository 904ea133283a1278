"""What a file of weights says of its network. The library's own reader would load PyTorch."""

import json
from typing import Any


def stored_shape(content: bytes) -> dict[str, Any]:
    """Empty unless upreel wrote the file."""
    try:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        return dict(json.loads(header["__metadata__"]["upreel"])["shape"])
    except (ValueError, KeyError, TypeError):
        return {}


def owner(shape: dict[str, Any]) -> str | None:
    """The model or scorer that has such a shape."""
    return "cascade" if "forward_dilations" in shape else shape.get("name")
