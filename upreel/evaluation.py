"""Comparing presets and models on a user's own sharp footage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from pipeline.catalog import read_catalog
from pipeline.errors import BadSource
from pipeline.evaluation.results import Result, markdown_table, plot
from pipeline.evaluation.trials import evaluate_title
from pipeline.settings import Device, ModelName, Preset, Settings, Track
from pipeline.storage import FolderStore
from pipeline.tables import write_rows


class Comparison(BaseModel, frozen=True):
    preset: list[Preset] = ["fast", "balanced", "best"]
    model: list[ModelName] = ["lanczos"]
    track: list[Track] = ["bicubic", "blind", "codec", "noisy"]

    def systems(self, common: Settings) -> dict[str, Settings]:
        """Lossless, so that scores are the upscaler's and not an encoder's."""
        choices: list[tuple[str, Sequence[str]]] = [("model", self.model), ("preset", self.preset)]
        return {
            name: common.model_copy(update={field: name, "codec": "ffv1"})
            for field, names in choices
            for name in names
        }


@dataclass(frozen=True)
class Evaluation:
    folder: Path
    table: str
    failures: dict[str, str]


def evaluate(
    source: str,
    out: Path,
    comparison: Comparison,
    common: Settings,
    frames: int,
    device: Device,
    report: Callable[[str], None],
) -> Evaluation:
    """Each evaluation gets a new folder under `out`, so none replaces anything."""
    store = FolderStore(out / f"{datetime.now():%Y-%m-%d-%H%M%S}", staging="")
    catalog, results, failures = read_catalog(source, store), [], {}
    tracks, systems = comparison.track, comparison.systems(common)
    for title in catalog.titles([]):
        try:
            own = []
            for result in evaluate_title(catalog.store, title, tracks, systems, frames, device):
                own.append(result)
                report(f"{result.title}: {result.track}, {result.system}")
        except BadSource as error:
            failures[title.name] = str(error)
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
