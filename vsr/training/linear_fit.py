"""SLVSR's learning rate: a tenth as much whenever the error has stopped falling."""

from collections.abc import Callable, Iterator
from itertools import repeat

import numpy as np

_LAST_RATE = 1e-8
_STEPS_PER_RECORD, _RECORDS = 50, 6
_SIGNIFICANCE = 1.5


def linear_fit_rates(rate: float, error: Callable[[], float]) -> Iterator[float]:
    """A rate for each step, until it is too small to matter. `error` measures the model."""
    while rate >= _LAST_RATE:
        records: list[float] = []
        while len(records) < _RECORDS or _is_falling(records):
            yield from repeat(rate, _STEPS_PER_RECORD)
            records.append(error())
        rate /= 10


def _is_falling(records: list[float]) -> bool:
    # The longer a rate has served, the slower its gains, and the more records it takes to see them.
    recent = records[-max(_RECORDS, len(records) // 2) :]
    if not np.isfinite(recent).all():
        return False
    (slope, _), covariance = np.polyfit(range(len(recent)), recent, 1, cov=True)
    is_small = -slope < 1e-4 * recent[-1]
    return bool(-_SIGNIFICANCE * slope > covariance[0, 0] ** 0.5 and not is_small)
