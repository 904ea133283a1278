"""Do planted faults reach the top of the report, among titles that are sound?

The sound ones are windows of a folder's clips at several sizes and qualities.
"""

import tempfile
from pathlib import Path

import numpy as np
import typer

from benchmarks.clips import Clip
from benchmarks.rig.planting import FAULTS, plant
from pipeline.backlog import open_backlog
from pipeline.datasets import read_rows
from pipeline.engine import load_engine
from pipeline.selection import Selection
from pipeline.settings import Settings
from pipeline.stages.publish import publish
from pipeline.stages.scan import scan
from pipeline.stages.segment import upscale_segment
from pipeline.storage import FolderStore

_FRAMES, _HEIGHT, _WIDTH = 30, 288, 384


def main(clips: Path, dest: Path, titles: int = 100, seed: int = 0) -> None:
    store, rng, paths = (
        FolderStore(dest.absolute()),
        np.random.default_rng(seed),
        sorted(clips.iterdir()),
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "sound")
        folder.mkdir()
        for index, path in enumerate(paths):
            clip = Clip.read(path, _FRAMES)
            for number in range(index, titles, len(paths)):
                small = _window(clip, rng).halved()
                small.write(
                    folder / f"{path.stem}-{number}.mp4", "libx264", crf=str(rng.integers(12, 30))
                )
        _upscale(folder, store)
        for fault, path in zip(
            FAULTS, (paths[n] for n in rng.integers(len(paths), size=4)), strict=True
        ):
            sharp = _window(Clip.read(path, _FRAMES), rng).write(Path(scratch, "sharp.mkv"))
            with plant(fault, sharp, Path(scratch, f"{fault} in {path.stem}")) as source:
                _upscale(source, store)
    rows = sorted(read_rows(store, "titles"), key=lambda row: -(row["concern"] or 0))
    ranks = [rank for rank, row in enumerate(rows, 1) if row["title"].startswith(FAULTS)]
    for rank, row in enumerate(rows, 1):
        if rank <= 10 or rank in ranks:
            print(
                f"{rank:3}  {row['concern']:.2f}  {row['title']:36} {row['concern_reason'] or ''}"
            )
    raise typer.Exit(max(ranks) > 10)


def _window(clip: Clip, rng: np.random.Generator) -> Clip:
    while clip.luma.shape[2] >= 4 * _HEIGHT // (1 + (rng.random() < 0.5)):
        clip = clip.halved()
    top, left = (
        int(rng.integers(max(0, side - own) // 2 + 1))
        for side, own in zip(clip.luma.shape[2:], (_HEIGHT, _WIDTH), strict=True)
    )
    chroma = clip.chroma[..., top : top + _HEIGHT // 2, left : left + _WIDTH // 2]
    return Clip(clip.luma[..., 2 * top : 2 * top + _HEIGHT, 2 * left : 2 * left + _WIDTH], chroma)


def _upscale(source: Path, dest: FolderStore) -> None:
    engine = load_engine("auto")
    with open_backlog(str(source), dest, Settings(), Selection(), False) as backlog:
        for job in backlog.jobs:
            plan = scan(job, engine)
            for index in plan.missing_segments():
                upscale_segment(plan, index, engine)
            publish(plan)
            backlog.summary.left -= 1


if __name__ == "__main__":
    typer.run(main)
