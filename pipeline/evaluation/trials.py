"""Running each system on each degraded clip, exactly as `upscale` would."""

import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from pipeline.digest import digest
from pipeline.engine import load_engine
from pipeline.evaluation.clips import read_pictures, write_degraded, write_truth
from pipeline.evaluation.results import Result
from pipeline.evaluation.scoring import score
from pipeline.local import upscale_file
from pipeline.progress import Progress
from pipeline.settings import Device, Settings, Track
from pipeline.storage import FolderStore, Store
from pipeline.title import Title


def evaluate_title(
    store: Store,
    title: Title,
    tracks: Sequence[Track],
    systems: Mapping[str, Settings],
    frames: int,
    device: Device,
) -> Iterator[Result]:
    """All `systems` have one scale, seed and set of metrics."""
    common, where = next(iter(systems.values())), load_engine(device).device
    with tempfile.TemporaryDirectory(prefix="upreel-") as scratch:
        truth, small, output = (Path(scratch, f"{name}.mkv") for name in ("truth", "in", "out"))
        write_truth(store, title.entry.key, truth, common.scale, frames)
        for track in tracks:
            rng = np.random.default_rng([common.seed, int(digest(title.name), 16)])
            sharp = read_pictures(FolderStore(truth.parent), truth.name)
            write_degraded(sharp, small, track, common.scale, rng)
            for name, settings in systems.items():
                started = time.perf_counter()
                unjudged = settings.model_copy(update={"metric": ()})
                receipt = upscale_file(str(small), str(output), unjudged, device, True, Progress())
                seconds = time.perf_counter() - started
                yield Result(
                    title=title.name,
                    track=track,
                    system=name,
                    scale=common.scale,
                    frames=receipt.title.frames or 0,
                    seconds=seconds,
                    **score(output, truth, settings.metric, where),
                )
