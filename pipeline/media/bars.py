"""Finding the active picture, inside black bars, blanking and lines of data."""

import numpy as np
from torch import Tensor

from pipeline.media.geometry import Box
from pipeline.media.glance import Glance

_BRIGHTEST_BAR, _UNEVENNESS, _SPECK, _EDGE = 24, 2.5, 14, 15  # in full-range levels
_SMALLEST_PX, _EDGE_PX = 16, 4
_SD_HEIGHTS = range(480, 626)
_DATA_SHARE = 0.07  # of the lines, at the top: there lie VITC, teletext and line 21's captions


class BarFinder:
    def __init__(self) -> None:
        self._sides: list[list[tuple[int, bool]]] = []
        self._data_lines: list[int] = []

    def add(self, glance: Glance) -> None:
        rows = glance.rows
        data = _data_lines(rows) if len(rows) in _SD_HEIGHTS else 0
        bands = glance.columns[-(-data * len(glance.columns) // len(rows)) :]
        (top, edged), bottom = _bars(rows[data:])
        self._data_lines.append(data)
        self._sides.append([(data + top, edged), bottom, *_bars(bands.T)])

    def active(self, frames: range, shown: Box) -> Box:
        """What any of `frames` has a picture in."""
        widths, edged = np.array(self._sides[frames.start : frames.stop]).T
        narrowest = widths.min(1)
        # A shadow fades into the picture, where a bar has an edge.
        is_bar = (edged * (widths <= narrowest[:, None] + _EDGE_PX)).any(1)
        top, bottom, left, right = (narrowest * is_bar).tolist()
        # Data can pause, or look like the picture for a frame.
        top = max(top, int(np.median(self._data_lines[frames.start : frames.stop])))
        box = Box(shown.top + top, shown.left + left, shown.bottom - bottom, shown.right - right)
        return box if min(box.size) >= _SMALLEST_PX else shown


def _bars(lines: Tensor) -> list[tuple[int, bool]]:
    """At each end, how many lines are dark, flat and alike, and whether an edge follows them."""
    means = lines.mean(1).numpy()
    flat = (means <= _BRIGHTEST_BAR) & (lines.amax(1).numpy() - means <= _SPECK)

    def bar(levels: np.ndarray, flat: np.ndarray) -> tuple[int, bool]:
        alike = flat & (np.abs(levels - levels[0]) <= _UNEVENNESS)
        width = len(alike) if alike.all() else int(alike.argmin())
        return width, bool((levels[width : width + _EDGE_PX] > levels[0] + _EDGE).any())

    return [bar(means, flat), bar(means[::-1], flat[::-1])]


def _data_lines(rows: Tensor) -> int:
    """The lines down to the last that holds sharp pulses from black, unlike the two below it."""
    top = rows[: round(len(rows) * _DATA_SHARE) + 2].numpy()
    line = top[:-2]
    pulses = np.abs(np.diff(line > line.max(1, keepdims=True) / 2, axis=1)).sum(1)
    from_black = (line <= _BRIGHTEST_BAR).mean(1) > 0.2
    swing = line.std(1)
    apart = np.minimum((line - top[1:-1]).std(1), (line - top[2:]).std(1)) > 0.8 * swing
    found = np.flatnonzero((pulses >= 12) & from_black & (swing > 25) & apart)
    if not len(found):
        return 0
    # Text at the top of a picture has picture above it; data has only blanking and other data.
    above = (line[: found[-1]] <= _BRIGHTEST_BAR).mean(1)
    return int(found[-1]) + 1 if (above > 0.1).all() else 0
