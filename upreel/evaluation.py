"""Comparing presets and models on a user's own sharp footage."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, get_args

from pydantic import BaseModel

from pipeline.catalog import read_catalog
from pipeline.choices import Choice, Choices, layered, validated, written
from pipeline.errors import BadSource, ObjectChanged, UsageError
from pipeline.evaluation.results import Result, markdown_table, plot
from pipeline.evaluation.trials import evaluate_title
from pipeline.settings import Device, Preset, Settings, Track
from pipeline.storage import FolderStore
from pipeline.tables import write_rows


class Comparison(BaseModel, frozen=True):
    systems: dict[str, Settings]
    track: list[Track] = ["bicubic", "blind", "codec", "noisy"]

    @classmethod
    def of(
        cls,
        presets: list[str] | None,
        models: list[str] | None,
        tracks: list[str] | None,
        common: Choices,
    ) -> Self:
        """Each system takes those `common` choices that apply to it."""
        presets = presets or ([] if models else list(get_args(Preset)))
        own = [{"model": name} for name in ("lanczos", *(models or ()))]
        systems = {}
        for chosen in own + [{"model": "cascade", "preset": name} for name in presets]:
            # Lossless, so that scores are the upscaler's and not an encoder's.
            layer = {
                key: written(key, name, f"--{key}")
                for key, name in (chosen | {"codec": "ffv1"}).items()
            }
            settings = validated(Settings, layered(common, layer))
            systems[settings.preset if "preset" in chosen else settings.model] = settings
        if "weights" in common and not any(system.weights for system in systems.values()):
            raise UsageError("--weights: they belong to none of the models that are compared")
        given = {"systems": Choice(systems, "")} | (
            {"track": Choice(tracks, "--track")} if tracks else {}
        )
        return validated(cls, given)


@dataclass(frozen=True)
class Evaluation:
    folder: Path
    table: str
    failures: dict[str, str]


def evaluate(
    source: str,
    out: Path,
    comparison: Comparison,
    frames: int,
    device: Device,
    report: Callable[[str], None],
) -> Evaluation:
    store = FolderStore.new_in(out)
    catalog, results, failures = read_catalog(source, store, Settings()), [], {}
    tracks, systems = comparison.track, comparison.systems
    for item in catalog.items:
        try:
            own = []
            for result in evaluate_title(item.store, item.title, tracks, systems, frames, device):
                own.append(result)
                report(f"{result.title}: {result.track}, {result.system}")
        except (BadSource, ObjectChanged) as error:
            failures[item.title.name] = str(error)
        else:
            results += own
    if not results:
        name, cause = next(iter(failures.items()))
        raise BadSource(f"no video of {source} can be evaluated; {name}: {cause}")

    table = markdown_table(results)
    write_rows(store, "scores.parquet", Result, results)
    store.write("scores.md", table.encode())
    store.write("scores.png", plot(results))
    return Evaluation(store.root, table, failures)
