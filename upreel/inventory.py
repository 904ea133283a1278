"""What `upreel models` says of each model."""

from collections.abc import Iterator

import torch

from pipeline.choices import Choice, Choices, layered, validated
from pipeline.engine import Engine
from pipeline.settings import Settings
from vsr.models.base import Model
from vsr.roster import ROSTER


def inventory(choices: Choices) -> list[tuple[str, ...]]:
    return list(_rows(choices))


def _rows(choices: Choices) -> Iterator[tuple[str, ...]]:
    engine = Engine(torch.device("cpu"))
    for name, entry in ROSTER.items():
        settings = validated(Settings, layered(choices, {"model": Choice(name, name)}))
        model = engine.complete(engine.model(settings, settings.scale), settings, settings.scale)
        size = weight_count(model)
        yield name, f"{size:,} weights" if size else "no weights", _frames(model), entry.paper


def weight_count(model: Model) -> int:
    return sum(weights.numel() for weights in model.parameters())


def _frames(model: Model) -> str:
    needs = model.needs
    count = 1 + needs.past + needs.future
    return "recurrent" if needs.lead_in else f"{count} frame" + "s" * (count > 1)
