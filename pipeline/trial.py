"""Putting a short excerpt through the real stages, to see its pictures or its cost."""

from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from pipeline.local import upscale_file
from pipeline.media.excerpt import Excerpt
from pipeline.progress import Progress
from pipeline.records import Receipt
from pipeline.settings import Device


@dataclass(frozen=True)
class Trial:
    output: Path
    receipt: Receipt


def try_out(excerpt: Excerpt, device: Device, **changes: object) -> Trial:
    """Its output lies beside the excerpt."""
    output = excerpt.path.with_name(f"{uuid4().hex}.mkv")
    settings = excerpt.settings.model_copy(update=changes | {"container": None})
    return Trial(
        output, upscale_file(str(excerpt.path), str(output), settings, device, True, Progress())
    )
