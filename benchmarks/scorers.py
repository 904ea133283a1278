"""Does each learned scorer's training work? VMAF of made-up distortions stands in for opinion.

Every fifth photograph is kept out of the training, and its distortions are ranked.
"""

import csv
import gc
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, get_args

import cv2
import numpy as np
import torch
import typer
from scipy.stats import spearmanr

from benchmarks.clips import Clip
from benchmarks.command import time_upreel
from pipeline.attachments import LearnedScorerName, Metric
from pipeline.evaluation.scoring import vmaf
from pipeline.judging import judge
from pipeline.opinions import read_opinions

_SIDE_PX, _LEVELS = 256, 3


def _jpeg(picture: np.ndarray, level: float) -> np.ndarray:
    coded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, round(70 * 0.05**level)])[1]
    return np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))


def _resized(picture: np.ndarray, level: float) -> np.ndarray:
    small = cv2.resize(picture, None, fx=0.15**level, fy=0.15**level, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, picture.shape[:2], interpolation=cv2.INTER_CUBIC)


def _noisy(picture: np.ndarray, level: float) -> np.ndarray:
    noise = np.random.default_rng(0).normal(0, 40 * level, (*picture.shape[:2], 1))
    return (picture + noise).clip(0, 255).astype(np.uint8)


_DISTORTIONS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "blur": lambda picture, level: cv2.GaussianBlur(picture, (0, 0), 0.3 + 3 * level),
    "jpeg": _jpeg,
    "noise": _noisy,
    "resize": _resized,
}


def main(
    photographs: Path,
    scorer: Annotated[list[str] | None, typer.Option()] = None,
    steps: int = 500,
) -> None:
    gc.freeze()  # each VMAF ends in a collection
    paths = sorted(photographs.glob("*.jpg"))
    with tempfile.TemporaryDirectory() as scratch:
        seen = _write_table(Path(scratch, "seen"), [p for p in paths if p not in paths[::5]])
        unseen = read_opinions(_write_table(Path(scratch, "unseen"), paths[::5]), True)
        print(f"{len(unseen)} pictures of {len(paths[::5])} unseen photographs")
        for name in scorer or get_args(LearnedScorerName):
            cost = time_upreel("train", seen, scratch, "--network", name, "--steps", steps)
            metric, started = (
                Metric.model_validate(f"{name}={scratch}/{name}.safetensors"),
                time.time(),
            )
            pairs = (opinion.read() / 255 for opinion in unseen)
            scores = [judge([metric], own, (own, reference))[name] for own, reference in pairs]
            agreement = spearmanr(scores, [opinion.score for opinion in unseen]).statistic
            each_ms = 1000 * (time.time() - started) / len(unseen)
            print(
                f"{name:8} Spearman {agreement:.3f}, trained in {cost.seconds:.0f} s, "
                f"{each_ms:.0f} ms a picture",
                flush=True,
            )


def _write_table(folder: Path, photographs: list[Path]) -> Path:
    folder.mkdir()
    rows, rng = [["image", "reference", "distortion", "score"]], np.random.default_rng(0)
    for path in photographs:
        whole = np.asarray(cv2.imread(str(path)))
        side = min(*whole.shape[:2], 2 * _SIDE_PX)
        top, left = ((own - side) // 2 for own in whole.shape[:2])
        middle = whole[top : top + side, left : left + side]
        sharp = cv2.resize(middle, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
        cv2.imwrite(str(folder / f"{path.stem}.bmp"), sharp)
        truth = _as_video(sharp, folder / "truth.mkv")
        for kind, distort in _DISTORTIONS.items():
            for step in range(_LEVELS):
                picture, name = (
                    distort(sharp, (step + rng.random()) / _LEVELS),
                    f"{path.stem}-{kind}{step}.bmp",
                )
                cv2.imwrite(str(folder / name), picture)
                opinion = vmaf(_as_video(picture, folder / "distorted.mkv"), truth)
                rows.append([name, f"{path.stem}.bmp", kind, f"{opinion:.3f}"])
    with (table := folder / "opinions.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return table


def _as_video(picture: np.ndarray, path: Path) -> Path:
    luma = 16 + torch.from_numpy(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)) * (219 / 255)
    chroma = torch.full((1, 2, _SIDE_PX // 2, _SIDE_PX // 2), 128.0)
    return Clip(luma[None, None], chroma).write(path)


if __name__ == "__main__":
    typer.run(main)
