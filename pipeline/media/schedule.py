"""The pictures that a source's frames hold, and the output frames that show them.

A picture is one instant. It is upscaled once, however many output frames repeat it.
"""

import math
from collections.abc import Iterator, Sequence
from enum import IntEnum
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from pipeline.media.cadence import Kind, Phase
from pipeline.media.clock import LONGEST_GAP_S, Clock

Treatment = Literal["progressive", "deinterlaced", "inverse telecine", "mixed"]

_USUAL_RATES = [
    Fraction(rate * 1000, per)
    for rate in (12, 15, 24, 25, 30, 48, 50, 60, 100, 120)
    for per in (1000, 1001)
    if per == 1000 or rate % 25
]
_LEAST_SHARE = 0.01  # of the motion; less than this does not change a whole title's rate


class Make(IntEnum):
    """How a picture is made from its frame."""

    WHOLE = 0
    BOTTOM_WITH_NEXT_TOP = 1
    TOP_WITH_NEXT_BOTTOM = 2
    TOP_FIRST = 3
    BOTTOM_SECOND = 4
    BOTTOM_FIRST = 5
    TOP_SECOND = 6

    @property
    def is_field(self) -> bool:
        return self >= Make.TOP_FIRST

    def fields(self, frame: int) -> list[tuple[int, int]]:
        """Frames and parities (top is 0): top and bottom, or five in the order of time."""
        if not self.is_field:
            top, bottom = self == Make.BOTTOM_WITH_NEXT_TOP, self == Make.TOP_WITH_NEXT_BOTTOM
            return [(frame + top, 0), (frame + bottom, 1)]
        bottom_first, second = divmod(self - Make.TOP_FIRST, 2)
        times = range(2 * frame + second - 2, 2 * frame + second + 3)
        return [(time // 2, (time + bottom_first) % 2) for time in times]


class Schedule(BaseModel, frozen=True):
    treatment: Treatment
    sources: list[int]
    """For each picture, its frame of the source."""
    makes: list[Make]
    firsts: list[int]
    """For each picture, the first output frame that shows it; and then the number of frames."""
    time_base: Fraction
    times: list[int]
    """Of the output's frames, and then the end of the last."""
    source_rate: Fraction
    rate: Fraction

    @property
    def frames(self) -> int:
        return self.firsts[-1]

    @property
    def duration_s(self) -> Fraction:
        return (self.times[-1] - self.times[0]) * self.time_base

    def frames_of(self, pictures: range) -> range:
        return range(self.firsts[pictures.start], self.firsts[pictures.stop])


class _Picture(NamedTuple):
    frame: int
    make: Make
    first_field: int


def make_schedule(clock: Clock, phases: Sequence[Phase], clarity: np.ndarray) -> Schedule:
    pictures, times, time_base = list(_pictures(phases)), clock.times, clock.time_base
    steps = np.diff(times)
    period = _frame_period(steps)
    is_regular = np.mean(np.abs(steps / period - 1) < 0.2) >= 0.9
    rate = source_rate = _rate_of(period if is_regular else float(steps.mean()), clock)
    # Soft pulldown leaves whole pictures, of which every other one lasts three fields.
    long = np.abs(steps / period - 1.5) < 0.1
    soft = long | np.roll(long, 1)
    kinds = np.array([phase.kind for phase in phases])
    weights = clarity + 1e-6

    def share(kind: Kind, among: np.ndarray | bool = True) -> float:
        return float(weights[(kinds == kind) & among].sum() / weights.sum())

    video, film = share("video") > _LEAST_SHARE, share("film") > _LEAST_SHARE
    others = share("progressive", ~soft) + share("shifted") > 5 * _LEAST_SHARE
    # Uneven animation can pass for film, but has more pictures than film's rate has room for.
    others = others or len(pictures) > 0.84 * steps.sum() / period + 1
    treatment: Treatment
    if not video and not film:
        treatment = "progressive"
        starts = [picture.first_field for picture in pictures]
        showing = np.searchsorted(starts, 2 * np.arange(len(phases)), "right") - 1
    else:
        treatment = (
            "deinterlaced" if not film else "mixed" if video or others else "inverse telecine"
        )
        fields = np.array([picture.first_field for picture in pictures])
        instants = np.append(
            np.array(times)[fields // 2] + steps[fields // 2] * (fields % 2) / 2, times[-1]
        )
        halves = 2 * steps / period
        steady = np.mean(np.abs(halves - halves.round()) < 0.2) > 0.9
        if steady and steps.max() * time_base <= LONGEST_GAP_S:
            source_rate = _rate_of(period, clock)
            rate = source_rate * (Fraction(4, 5) if treatment == "inverse telecine" else 2)
            showing = _at_constant_rate(pictures, (instants - times[0]) * float(time_base * rate))
            fine = Fraction(1, rate.numerator * math.ceil(60_000 / rate.numerator))
            start, step = round(times[0] * time_base / fine), int(1 / (rate * fine))
            times, time_base = [start + n * step for n in range(len(showing) + 1)], fine
        else:
            showing, rate = np.arange(len(pictures)), source_rate * len(pictures) / len(phases)
            times, time_base = (2 * instants).astype(int).tolist(), time_base / 2
    shown, firsts = np.unique(showing, return_index=True)
    return Schedule(
        treatment=treatment,
        sources=[pictures[number].frame for number in shown],
        makes=[pictures[number].make for number in shown],
        firsts=[*firsts.tolist(), len(showing)],
        time_base=time_base,
        times=times,
        source_rate=source_rate,
        rate=min(Fraction(120), max(Fraction(1), rate.limit_denominator(1001))),
    )


def _pictures(phases: Sequence[Phase]) -> Iterator[_Picture]:
    """One for each run of fields that show the same instant."""
    joined = [join for phase in phases for join in (phase.joins_previous, phase.whole)]
    starts = [field for field, join in enumerate(joined) if not join or not field]
    for start, stop in zip(starts, [*starts[1:], len(joined)], strict=True):
        frame, second = divmod(start, 2)
        top_first = phases[frame].top_first
        if stop - start - second >= 2:
            yield _Picture(frame + second, Make.WHOLE, start)
        elif stop - start == 2:
            make = Make.BOTTOM_WITH_NEXT_TOP if top_first else Make.TOP_WITH_NEXT_BOTTOM
            yield _Picture(frame, make, start)
        else:
            yield _Picture(frame, Make(Make.TOP_FIRST + 2 * (not top_first) + second), start)


def _at_constant_rate(pictures: list[_Picture], instants: np.ndarray) -> np.ndarray:
    """The picture that each frame shows; `instants` are the pictures' and the end's, in frames.

    Each takes the next frame, unless that strays too far from its time. A lone field left by an
    edit in film is the first to go.
    """
    showing: list[int] = []
    for number, (picture, instant) in enumerate(zip(pictures, instants.tolist(), strict=False)):
        late = len(showing) - instant
        if late < -0.75 and showing:
            showing += showing[-1:] * round(-late)
        if late <= (0.55 if picture.make.is_field else 1):
            showing.append(number)
    return np.array(showing + showing[-1:] * math.floor(instants[-1] - len(showing) + 0.25))


def _frame_period(steps: np.ndarray) -> float:
    """The mean of the steps that are neither gaps nor frames of three fields."""
    typical = np.quantile(steps, 0.25, method="lower")
    return float(steps[np.abs(steps - typical) <= max(1, 0.15 * typical) * (typical > 4)].mean())


def _rate_of(period: float, clock: Clock) -> Fraction:
    """A standard rate, the header's first, if rounded timestamps can explain the difference."""
    rate = 1 / (Fraction(period) * clock.time_base)
    slack_s = 2 * min(clock.time_base, Fraction(1, 1000)) / len(clock.times)
    for usual in sorted(_USUAL_RATES, key=lambda usual: abs(usual - clock.declared_rate)):
        if abs(1 / usual - 1 / rate) <= slack_s or abs(usual / rate - 1) < 1e-5:
            return usual
    return rate.limit_denominator(1001) or Fraction(1, 1001)
