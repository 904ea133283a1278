"""Reading a table of opinion scores."""

import math
from functools import lru_cache, partial
from pathlib import Path

import cv2
import torch
from torch import Tensor

from pipeline.errors import UsageError
from pipeline.sheets import Faults, Row, read_rows
from pipeline.wording import as_number
from vsr.training.opinion_task import Opinion

_PICTURE = ("image", "picture", "file", "path", "distorted", "dist_img")
_SCORE, _SPREAD = ("score", "mos", "opinion", "dmos"), ("std", "sd", "stddev")
_REFERENCE, _DISTORTION = ("reference", "ref", "ref_img"), ("distortion", "type")


def read_opinions(table: Path, with_references: bool) -> list[Opinion]:
    """Pictures are relative to the table, and are read only when they are needed."""
    if not table.is_file():
        raise UsageError(f"{table}: a scorer learns from a table of opinions, not from a folder")
    opinions, faults = [], Faults()
    for row in read_rows(str(table), table.read_bytes(), _PICTURE):
        with faults.noted():
            columns = [_PICTURE, _REFERENCE][: 1 + with_references]
            paths = tuple(_path(table, row, keys) for keys in columns)
            spread = _number(row, _SPREAD) if row.get(*_SPREAD) else None
            kind = (row.get(*_DISTORTION) or ("", ""))[1].casefold()
            opinions.append(Opinion(partial(_read, paths), _number(row, _SCORE), spread, kind))
    faults.check()
    if len({opinion.score for opinion in opinions}) < 2:
        raise UsageError(f"{table}: has no two different scores to learn from")
    return opinions


def _path(table: Path, row: Row, keys: tuple[str, ...]) -> Path:
    column, name = row.need(*keys)
    path = table.parent / name.replace("\\", "/")
    if not path.is_file() or not cv2.haveImageReader(str(path)):
        raise UsageError(f"{row.cell(column)}: there is no picture {path}")
    return path


def _number(row: Row, keys: tuple[str, ...]) -> float:
    column, text = row.need(*keys)
    try:
        if not math.isfinite(number := as_number(text)):
            raise ValueError(f"'{text}' is not a number")
    except ValueError as error:
        raise UsageError(f"{row.cell(column)}: {error}") from None
    return number


@lru_cache(maxsize=512)
def _read(paths: tuple[Path, ...]) -> Tensor:
    pictures = []
    for path in paths:
        if (pixels := cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)) is None:
            raise UsageError(f"{path}: is damaged")
        pictures.append(torch.from_numpy(pixels).permute(2, 0, 1))
    if pictures[0].shape != pictures[-1].shape:
        raise UsageError(f"{paths[0]}: is not the size of its reference, {paths[-1]}")
    return torch.stack(pictures)
